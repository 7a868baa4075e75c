#include "sections/wide_cats.hpp"

namespace tileroll::sections {
namespace {

constexpr std::size_t mostFusedPieces = 8;

bool collectPieces(const WideCat::Piece& whole, const Expr& position, std::vector<WideCat::Piece>& pieces) {
    if (whole.body.op() != Op::Select) {
        pieces.push_back(whole);
        return true;
    }
    const Expr& condition = whole.body.operand(0);
    if (condition.op() != Op::Less || !condition.operand(0).type().isIndex)
        return false;
    const Expr cut = position - condition.operand(0);
    return cut.time() <= Time::Plan && collectPieces({whole.start, cut, whole.body.operand(1)}, position, pieces) &&
           collectPieces({cut, whole.end, whole.body.operand(2)}, position, pieces);
}

} // namespace

std::optional<WideCat> asWideCat(const ir::Value& value) {
    // Nothing else has so many operands, so the cuts are known to be in order.
    const auto* map = std::get_if<ir::Map>(&value.operation);
    if (!map || value.operands.size() <= mostFusedPieces || map->body.op() != Op::Select)
        return {};
    for (std::size_t axis = 0; axis < value.shape.size(); ++axis)
        if (WideCat cat{axis};
            value.shape[axis].time() <= Time::Plan &&
            collectPieces({0, value.shape[axis], map->body}, ir::positionVariable(static_cast<int>(axis)), cat.pieces))
            return cat;
    return {};
}

} // namespace tileroll::sections
