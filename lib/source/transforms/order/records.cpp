#include "transforms/order/records.hpp"

namespace tileroll {

Record recordOf(const Expr& key, const Expr& position) {
    const Expr place = cast(DataType::I64, position);
    if (key.type() == DataType::I64)
        return {key, place};
    return {apply(Op::ShiftLeft, {cast(DataType::I64, key), integer(DataType::I64, 32)}) | place};
}

Expr positionIn(const Record& record) {
    return cast(Type::index(), record.size() == 1 ? record[0] & integer(DataType::I64, 0xFFFFFFFF) : record[1]);
}

Expr isBefore(const Record& a, const Record& b) {
    return a.size() == 1 ? less(a[0], b[0]) : less(a[0], b[0]) | (equal(a[0], b[0]) & less(a[1], b[1]));
}

Record chosen(const Expr& condition, Record ifTrue, const Record& ifFalse) {
    for (std::size_t part = 0; part < ifTrue.size(); ++part)
        ifTrue[part] = select(condition, ifTrue[part], ifFalse[part]);
    return ifTrue;
}

Record earlierOf(const Record& a, const Record& b) {
    return a.size() == 1 ? Record{min(a[0], b[0])} : chosen(isBefore(a, b), a, b);
}

Record laterOf(const Record& a, const Record& b) {
    return a.size() == 1 ? Record{max(a[0], b[0])} : chosen(isBefore(a, b), b, a);
}

void meet(const KernelGraph& graph, Block& block) {
    if (graph.machine.hasWorkitems)
        block.add(op::Barrier{});
}

} // namespace tileroll
