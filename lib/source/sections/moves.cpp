#include "sections/moves.hpp"

#include "program/casts.hpp"
#include "sections/views.hpp"
#include "support/stack.hpp"

#include <cmath>
#include <limits>

namespace tileroll::sections {
namespace {

bool onlySelects(const Expr& body, DataType type, const std::function<bool(int)>& isMoved) {
    std::unordered_set<Expr> seen;
    for (std::vector pending{body}; !pending.empty();) {
        const Expr e = pending.back();
        pending.pop_back();
        if (e.op() == Op::Select) {
            if (seen.insert(e).second)
                pending.insert(pending.end(), {e.operand(1), e.operand(2)});
        } else if (const auto constant = e.asFloat()) {
            if (*constant != ir::nearestIn(type, *constant) || std::abs(*constant) > ir::limitsOf(type).max)
                return false;
        } else if (!e.asVariable() || e.asVariable()->origin != Origin::Operand || !isMoved(e.asVariable()->id)) {
            return false;
        }
    }
    return true;
}

class Narrower {
public:
    Narrower(DataType type, bool keepsInfinity) : type_(type), keepsInfinity_(keepsInfinity) {}

    Expr operator()(const Expr& value) {
        const Expr bits = moved(value);
        return bits ? bits : rounded(value);
    }

private:
    Expr rounded(const Expr& value) const {
        const Expr wide = cast(computeType(value.type().element), value);
        if (!keepsInfinity_)
            return cast(type_, wide);
        const Expr infinity = real(wide.type().element, std::numeric_limits<double>::infinity());
        const Expr bits = select(equal(wide, infinity), integer(DataType::U8, 0x7C), integer(DataType::U8, 0xFC));
        return select(equal(apply(Op::Abs, {wide}), infinity), bitcast(type_, bits), cast(type_, wide));
    }

    /// No expression if every branch is computed.
    Expr moved(const Expr& value) {
        if (stackIsLow())
            return onNewStack([&] { return moved(value); });
        const DataType type = value.type().element;
        if (type == type_)
            return value;
        if (value.op() == Op::Cast && isFloat(type) && sizeOf(type) >= 4 && isFloat(value.operand(0).type().element) &&
            sizeOf(value.operand(0).type().element) < sizeOf(type))
            return moved(value.operand(0));
        if (value.op() != Op::Select)
            return {};
        if (const auto known = selects_.find(value); known != selects_.end())
            return known->second;
        // What has passed a comparison is no NaN, so leaky_relu need not blend twice.
        const Expr& condition = value.operand(0);
        const Expr ifFalse = moved(value.operand(2));
        const bool isNumber = (condition.op() == Op::Less || condition.op() == Op::LessEqual) &&
                              contains(condition.operands(), value.operand(1));
        const Expr ifTrue = isNumber && !ifFalse ? Expr() : moved(value.operand(1));
        return selects_[value] = !ifTrue && !ifFalse
                                     ? Expr()
                                     : select(value.operand(0), ifTrue ? ifTrue : rounded(value.operand(1)),
                                              ifFalse ? ifFalse : rounded(value.operand(2)));
    }

    DataType type_;
    bool keepsInfinity_;
    Substitution selects_;
};

} // namespace

std::vector<bool> findMoves(const ir::Program& program) {
    std::vector<bool> moves;
    for (const ir::Value& value : program.values) {
        const auto isMoved = [&](int operand) {
            const ir::ValueId id = value.operands[static_cast<std::size_t>(operand)];
            return moves[static_cast<std::size_t>(id)] && program[id].type == value.type;
        };
        const auto* map = std::get_if<ir::Map>(&value.operation);
        if (!isNarrowFloat(value.type) || is<ir::Reduce>(value) || is<ir::Product>(value) || is<ir::Scan>(value))
            moves.push_back(false);
        else
            moves.push_back(is<ir::Input>(value) || is<ir::Scatter>(value) ||
                            (map ? onlySelects(map->body, value.type, isMoved) : isMoved(0)));
    }
    return moves;
}

Expr narrowed(DataType type, const Expr& value, bool keepsInfinity) {
    const bool isSaturating = type == DataType::F8E5M2;
    if (isSaturating && !keepsInfinity && value.type() != Type(type))
        return cast(type, cast(computeType(value.type().element), value));
    return Narrower(type, isSaturating)(value);
}

} // namespace tileroll::sections
