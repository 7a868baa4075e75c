#include "transforms/vector.hpp"

#include <algorithm>

namespace tileroll {
namespace {

constexpr int cheapShuffleBytes = 16;

bool isColumn(const Expr& e) {
    return e.op() == Op::Pack && std::ranges::all_of(e.operands(), [&](const Expr& lane) {
               return lane.op() == Op::Extract && lane.operand(0).type() == e.type() &&
                      lane.operand(1) == e.operand(0).operand(1);
           });
}

/// Within each `span` of lanes, alternates units of `unit` lanes from the low or the high halves of `a` and `b`.
Expr interleave(const Expr& a, const Expr& b, int unit, int span, bool high) {
    const int lanes = a.type().lanes;
    std::vector operands{a, b};
    for (int lane = 0; lane < lanes; ++lane) {
        const int position = lane % span / unit;
        const int source = lane / span * span + (high ? span / 2 : 0) + position / 2 * unit + lane % unit;
        operands.emplace_back(source + position % 2 * lanes);
    }
    return apply(Op::Permute, std::move(operands));
}

/// Transposes the square of units that `count` rows, `stride` apart from `first`, hold within each span.
void transposeUnits(std::vector<Expr>& rows, int first, int stride, int count, int unit) {
    for (int round = 1; round < count; round *= 2) {
        const std::vector<Expr> before = rows;
        for (int i = 0; i < count; ++i)
            rows[first + i * stride] =
                interleave(before[first + i / 2 * stride], before[first + (i + count) / 2 * stride], unit, unit * count,
                           i % 2 == 1);
    }
}

std::vector<Expr> transposed(std::vector<Expr> rows) {
    const int lanes = int(rows.size());
    const int group = std::min(lanes, cheapShuffleBytes / sizeOf(rows.front().type().element));
    for (int first = 0; first < lanes; first += group)
        transposeUnits(rows, first, 1, group, 1);
    for (int first = 0; first < group; ++first)
        transposeUnits(rows, first, group, lanes / group, group);
    return rows;
}

class TransposeInRegisters : public SiteTransform<OperationId> {
public:
    TransposeInRegisters()
        : SiteTransform("transpose_in_registers", Need::Optimising, "stores of columns",
                        {.needs = {Property::Resolved}}) {}

private:
    std::vector<OperationId> find(const KernelGraph& graph) const override {
        std::vector<OperationId> stores = graph.control.all<op::Store>();
        std::erase_if(stores, [&](OperationId id) { return !isColumn(graph.control.get<op::Store>(id).value); });
        return stores;
    }

    // Every column builds the whole network, and interning makes those one.
    void change(KernelGraph& graph, const OperationId& id) const override {
        Expr& column = graph.control.get<op::Store>(id).value;
        std::vector<Expr> rows;
        for (const Expr& lane : column.operands())
            rows.push_back(lane.operand(0));
        column = transposed(std::move(rows))[*column.operand(0).operand(1).asInteger()];
    }
};

} // namespace

std::unique_ptr<Transform> makeTransposeInRegisters() {
    return std::make_unique<TransposeInRegisters>();
}

} // namespace tileroll
