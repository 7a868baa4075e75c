#include "transforms/reduction.hpp"

#include "transforms/block.hpp"

namespace tileroll {
namespace {

Expr log2Of(const Expr& powerOfTwo) {
    return apply(Op::Log2Ceil, {powerOfTwo});
}

OperationId withinWave(KernelGraph& graph, const op::Reduce& reduce, StorageId total) {
    const int wave = graph.machine.waveSize;
    const Expr steps =
        log2Of(min(reduce.workitems * reduce.workitemStride, wave)) - log2Of(min(reduce.workitemStride, wave));
    const DimensionId step = graph.coordinates.add(Dimension::Kind::ForLoop, "step", steps);
    const Expr mask = apply(Op::ShiftLeft, {cast(DataType::I32, reduce.workitemStride),
                                            cast(DataType::I32, graph.coordinates.variable(step))});
    Block body(graph);
    const Expr own = body.load(total);
    const Expr other = graph.local("neighbour", own.type());
    body.add(op::Shuffle{other, own, mask});
    body.store(total, combine(reduce.kind, own, other));
    return graph.addLoop(step, op::ForLoop::Kind::Serial, body.operations());
}

Block betweenWaves(KernelGraph& graph, const op::Reduce& reduce, StorageId total) {
    const Expr workitem = graph.coordinates.variable(graph.workitem);
    const Expr group = reduce.workitems * reduce.workitemStride;
    const Expr apart = max(reduce.workitemStride, graph.machine.waveSize);

    Block block(graph);
    const StorageId exchange = block.declare(
        {.kind = Storage::Kind::Shared, .name = "exchange", .type = graph[total].type, .size = graph.workgroupSize});
    block.add(op::Barrier{});
    block.store(exchange, block.load(total), workitem);
    block.add(op::Barrier{});
    block.store(total, reduce.identity);

    const DimensionId wave = graph.coordinates.add(Dimension::Kind::ForLoop, "wave", floorDiv(group, apart));
    const Expr first = floorDiv(workitem, group) * group + mod(workitem, apart);
    Block body(graph);
    const Expr theirs = body.load(exchange, first + graph.coordinates.variable(wave) * apart);
    body.store(total, combine(reduce.kind, body.load(total), theirs));
    block.add(graph.addLoop(wave, op::ForLoop::Kind::Serial, body.operations()));
    return block;
}

class CombineAcrossWorkitems : public SiteTransform<OperationId> {
public:
    CombineAcrossWorkitems() : SiteTransform("combine_across_workitems", Need::Required, "shared reductions") {}

private:
    std::vector<OperationId> find(const KernelGraph& graph) const override {
        std::vector<OperationId> found = graph.control.all<op::Reduce>();
        std::erase_if(found, [&](OperationId id) { return graph.control.get<op::Reduce>(id).workitems == Expr(1); });
        return found;
    }

    void change(KernelGraph& graph, const OperationId& id) const override {
        auto& reduce = graph.control.get<op::Reduce>(id);
        const Expr whole = reduce.result;
        const std::string name = whole.asVariable()->name;
        reduce.result = graph.local(name + "_own", whole.type());

        Block after(graph);
        const StorageId total = after.declare(name + "_shared", reduce.result);
        after.add(withinWave(graph, reduce, total));
        after.add(op::Conditional{less(graph.machine.waveSize, reduce.workitems * reduce.workitemStride)},
                  betweenWaves(graph, reduce, total));
        after.add(graph.addLoad(whole, total, 0));
        graph.control.insertAfter(reducingLoops(graph, id).front(), after.operations());
        reduce.workitems = reduce.workitemStride = 1;
    }
};

} // namespace

std::unique_ptr<Transform> makeCombineAcrossWorkitems() {
    return std::make_unique<CombineAcrossWorkitems>();
}

} // namespace tileroll
