#include "transforms/reduction.hpp"

#include "transforms/reduction/fold_state.hpp"

#include <utility>

namespace tileroll {
namespace {

Expr log2Of(const Expr& powerOfTwo) {
    return apply(Op::Log2Ceil, {powerOfTwo});
}

OperationId withinWave(KernelGraph& graph, const op::Fold& fold, const StateStorage& total) {
    const int wave = graph.machine.waveSize;
    const Expr steps = log2Of(min(fold.workitems * fold.workitemStride, wave)) - log2Of(min(fold.workitemStride, wave));
    const DimensionId step = graph.coordinates.add(Dimension::Kind::ForLoop, "step", steps);
    const Expr mask = apply(Op::ShiftLeft, {cast(DataType::I32, fold.workitemStride),
                                            cast(DataType::I32, graph.coordinates.variable(step))});
    Block body(graph);
    const FoldState own = total.load(body);
    FoldState other;
    for (const Expr& part : own)
        body.add(op::Shuffle{other.emplace_back(graph.local("neighbour", part.type())), part, mask});
    total.store(body, ruleOf(fold.kind).merge(own, other));
    return graph.addLoop(step, op::ForLoop::Kind::Serial, body.operations());
}

Block betweenWaves(KernelGraph& graph, const op::Fold& fold, const FoldState& whole, const StateStorage& total) {
    const Expr workitem = graph.coordinates.variable(graph.workitem);
    const Expr group = fold.workitems * fold.workitemStride;
    const Expr apart = max(fold.workitemStride, graph.machine.waveSize);

    Block block(graph);
    const StateStorage exchange(block, whole, "_exchange", graph.workgroupSize, Storage::Kind::Shared);
    block.add(op::Barrier{});
    exchange.store(block, total.load(block), workitem);
    block.add(op::Barrier{});
    total.store(block, fold.init);

    const DimensionId wave = graph.coordinates.add(Dimension::Kind::ForLoop, "wave", floorDiv(group, apart));
    const Expr first = floorDiv(workitem, group) * group + mod(workitem, apart);
    Block body(graph);
    const FoldState theirs = exchange.load(body, first + graph.coordinates.variable(wave) * apart);
    total.store(body, ruleOf(fold.kind).merge(total.load(body), theirs));
    block.add(graph.addLoop(wave, op::ForLoop::Kind::Serial, body.operations()));
    return block;
}

class CombineAcrossWorkitems : public SiteTransform<OperationId> {
public:
    CombineAcrossWorkitems()
        : SiteTransform("combine_across_workitems", Need::Required, "shared reductions",
                        {.needs = {Property::Tiled},
                         .precedes = {Property::FoldsExpanded},
                         .establishes = {Property::FoldsCombined}}) {}

private:
    std::vector<OperationId> find(const KernelGraph& graph) const override {
        std::vector<OperationId> found = graph.control.all<op::Fold>();
        std::erase_if(found, [&](OperationId id) { return graph.control.get<op::Fold>(id).workitems == Expr(1); });
        return found;
    }

    void change(KernelGraph& graph, const OperationId& id) const override {
        auto& fold = graph.control.get<op::Fold>(id);
        const FoldState whole = std::exchange(fold.results, renamedState(graph, fold.results, "_own"));

        Block after(graph);
        const StateStorage total(after, whole, "_shared");
        total.store(after, fold.results);
        after.add(withinWave(graph, fold, total));
        after.add(op::Conditional{less(graph.machine.waveSize, fold.workitems * fold.workitemStride)},
                  betweenWaves(graph, fold, whole, total));
        total.loadInto(graph, after, whole);
        graph.control.insertAfter(reducingLoops(graph, id).front(), after.operations());
        fold.workitems = fold.workitemStride = 1;
    }
};

} // namespace

std::unique_ptr<Transform> makeCombineAcrossWorkitems() {
    return std::make_unique<CombineAcrossWorkitems>();
}

} // namespace tileroll
