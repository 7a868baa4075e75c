#include "transforms/reduction.hpp"

#include "transforms/block.hpp"
#include "transforms/vector/lanes.hpp"

namespace tileroll {
namespace {

using Kind = op::ForLoop::Kind;

/// `copies` vectors of `lanes`.
struct Accumulator {
    StorageId storage{};
    int copies = 1;
    int lanes = 1;
    /// The part that the reducing loops are at.
    Expr part = 0;
};

Accumulator shapeFor(const KernelGraph& graph, const std::vector<OperationId>& loops) {
    Accumulator accumulator;
    for (const OperationId loop : loops) {
        const bool vectorised = isLoopOfKind(graph, loop, Kind::Vectorised);
        if (!vectorised && (graph.machine.isGpu() || !isLoopOfKind(graph, loop, Kind::Unrolled)))
            continue;
        const int extent = int(*graph.extentOf(loop).asInteger());
        (vectorised ? accumulator.lanes : accumulator.copies) *= extent;
        accumulator.part = accumulator.part * extent + graph.variableOf(loop);
    }
    return accumulator;
}

/// Runs what `fill` adds for each lane, as one vector.
OperationId overLanes(KernelGraph& graph, int lanes, const std::function<void(Block&, const Expr&)>& fill) {
    const DimensionId lane = graph.coordinates.add(Dimension::Kind::Lane, "lane", lanes);
    Block body(graph);
    fill(body, graph.coordinates.variable(lane));
    return graph.addLoop(lane, lanes > 1 ? Kind::Vectorised : Kind::Unrolled, body.operations());
}

/// Folds `count` parts, `stride` apart, as a balanced tree.
Expr fold(Block& block, ReduceKind kind, StorageId storage, const Expr& first, int count, int stride) {
    if (count == 1)
        return block.load(storage, first);
    const Expr left = fold(block, kind, storage, first, count / 2, stride);
    return combine(kind, left, fold(block, kind, storage, first + count / 2 * stride, count - count / 2, stride));
}

Expr foldLanes(KernelGraph& graph, Block& block, ReduceKind kind, const Accumulator& sums) {
    if (graph.machine.isGpu() || sums.lanes == 1)
        return fold(block, kind, sums.storage, 0, sums.lanes, 1);
    const Expr vector = graph.local(graph[sums.storage].name, Type(graph[sums.storage].type, sums.lanes));
    block.add(graph.addLoad(vector, sums.storage, 0));
    return foldOfLanes(kind, vector);
}

Expr accumulated(const KernelGraph& graph, const op::Reduce& reduce, const Expr& soFar) {
    const Expr& value = reduce.value;
    if (reduce.kind == ReduceKind::Sum && isFloat(value.type().element) && value.op() == Op::Mul &&
        value.operands().size() == 2 && !graph.skips("fuse_multiply_adds"))
        return apply(Op::Fma, {value.operand(0), value.operand(1), soFar});
    // Magnitudes are in the order of their bits, with NaN last; an identity below them all is a negative integer.
    if (reduce.kind == ReduceKind::Max && value.op() == Op::Abs && value.type() == DataType::F32 &&
        graph.machine.vendor != Machine::Vendor::Nvidia)
        return bitcast(DataType::F32, max(bitcast(DataType::I32, soFar), bitcast(DataType::I32, value)));
    return combine(reduce.kind, soFar, value);
}

class ExpandReductions : public SiteTransform<OperationId> {
public:
    ExpandReductions() : SiteTransform("expand_reductions", Need::Required, "reductions") {}

private:
    std::vector<OperationId> find(const KernelGraph& graph) const override { return graph.control.all<op::Reduce>(); }

    void change(KernelGraph& graph, const OperationId& id) const override {
        const op::Reduce reduce = graph.control.get<op::Reduce>(id);
        const std::vector<OperationId> loops = reducingLoops(graph, id);
        Accumulator sums = shapeFor(graph, loops);

        Block before(graph);
        sums.storage = before.declare({.kind = Storage::Kind::Register,
                                       .name = reduce.result.asVariable()->name + "_parts",
                                       .type = reduce.result.type().element,
                                       .size = std::int64_t{sums.copies} * sums.lanes});
        before.add(overLanes(graph, sums.lanes, [&](Block& body, const Expr& lane) {
            for (int copy = 0; copy < sums.copies; ++copy)
                body.store(sums.storage, reduce.identity, lane + copy * sums.lanes);
        }));

        Block step(graph);
        step.store(sums.storage, accumulated(graph, reduce, step.load(sums.storage, sums.part)), sums.part);
        graph.mapper.tie(step.operations().back(), Mapper::Role::Within, graph.mapper.all(id, Mapper::Role::Within));

        Block after(graph);
        if (sums.copies > 1)
            after.add(overLanes(graph, sums.lanes, [&](Block& body, const Expr& lane) {
                body.store(sums.storage, fold(body, reduce.kind, sums.storage, lane, sums.copies, sums.lanes), lane);
            }));
        after.add(op::Assign{reduce.result, foldLanes(graph, after, reduce.kind, sums)});

        graph.control.insertBefore(loops.front(), before.operations());
        graph.control.insertAfter(loops.front(), after.operations());
        graph.control.replace(id, step.operations());
    }
};

} // namespace

std::unique_ptr<Transform> makeExpandReductions() {
    return std::make_unique<ExpandReductions>();
}

} // namespace tileroll
