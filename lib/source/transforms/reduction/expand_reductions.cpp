#include "transforms/reduction.hpp"

#include "transforms/reduction/fold_state.hpp"
#include "transforms/vector/lanes.hpp"

namespace tileroll {
namespace {

using Kind = op::ForLoop::Kind;

/// `copies` vectors of `lanes`.
struct Accumulator {
    int copies = 1;
    int lanes = 1;
    /// The part that the reducing loops are at.
    Expr part = 0;
};

Accumulator shapeFor(const KernelGraph& graph, const std::vector<OperationId>& loops) {
    Accumulator accumulator;
    for (const OperationId loop : loops) {
        const bool vectorised = isLoopOfKind(graph, loop, Kind::Vectorised);
        if (!vectorised && (graph.machine.costs.accumulators == 1 || !isLoopOfKind(graph, loop, Kind::Unrolled)))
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

/// Merges `count` states, `stride` apart, as a balanced tree.
FoldState mergeTree(Block& block, ReduceKind kind, const StateStorage& states, const Expr& first, int count,
                    int stride) {
    if (count == 1)
        return states.load(block, first);
    const FoldState left = mergeTree(block, kind, states, first, count / 2, stride);
    return ruleOf(kind).merge(left,
                              mergeTree(block, kind, states, first + count / 2 * stride, count - count / 2, stride));
}

/// A tree of merges as a loop. Written out lane by lane, a long merge would be most of a kernel's code.
FoldState mergeInLoop(KernelGraph& graph, Block& block, const op::Fold& fold, const StateStorage& states, int lanes) {
    const StateStorage spread(block, fold.results, "_lanes", 2 * std::int64_t{lanes}, Storage::Kind::Shared);
    block.add(overLanes(graph, lanes, [&](Block& body, const Expr& lane) {
        spread.store(body, states.load(body, lane), lane + lanes);
    }));
    // As a heap: node n is the merge of nodes 2n and 2n + 1.
    const DimensionId step = graph.coordinates.add(Dimension::Kind::ForLoop, "merge", lanes - 1);
    const Expr node = lanes - 1 - graph.coordinates.variable(step);
    Block body(graph);
    const FoldState left = spread.load(body, 2 * node);
    spread.store(body, ruleOf(fold.kind).merge(left, spread.load(body, 2 * node + 1)), node);
    block.add(graph.addLoop(step, Kind::Serial, body.operations()));
    return spread.load(block, 1);
}

FoldState mergeLanes(KernelGraph& graph, Block& block, const op::Fold& fold, const StateStorage& states, int lanes) {
    const ReduceKind kind = fold.kind;
    if (!graph.machine.permutesLanes || lanes == 1)
        return mergeTree(block, kind, states, 0, lanes, 1);
    if (states.parts().size() > 1)
        return mergeInLoop(graph, block, fold, states, lanes);
    const StorageId storage = states.parts().front();
    const Expr vector = graph.local(graph[storage].name, Type(graph[storage].type, lanes));
    block.add(graph.addLoad(vector, storage, 0));
    return {foldOfLanes(kind, vector)};
}

FoldState accumulated(const KernelGraph& graph, const op::Fold& fold, const FoldState& soFar) {
    const Expr& term = fold.terms.front();
    // Magnitudes are in the order of their bits, with NaN last; an identity below them all is a negative integer.
    if (fold.kind == ReduceKind::Max && term.op() == Op::Abs && term.type() == DataType::F32 &&
        !graph.machine.hasNanMaximum)
        return {bitcast(DataType::F32, max(bitcast(DataType::I32, soFar.front()), bitcast(DataType::I32, term)))};
    return advance(fold, soFar);
}

class ExpandReductions : public SiteTransform<OperationId> {
public:
    ExpandReductions()
        : SiteTransform("expand_reductions", Need::Required, "reductions",
                        {.needs = {Property::FoldsCombined},
                         .precedes = {Property::Resolved},
                         .establishes = {Property::FoldsExpanded}}) {}

private:
    std::vector<OperationId> find(const KernelGraph& graph) const override { return graph.control.all<op::Fold>(); }

    void change(KernelGraph& graph, const OperationId& id) const override {
        const op::Fold fold = graph.control.get<op::Fold>(id);
        const std::vector<OperationId> loops = reducingLoops(graph, id);
        const Accumulator shape = shapeFor(graph, loops);

        Block before(graph);
        const StateStorage states(before, fold.results, "_parts", std::int64_t{shape.copies} * shape.lanes);
        before.add(overLanes(graph, shape.lanes, [&](Block& body, const Expr& lane) {
            for (int copy = 0; copy < shape.copies; ++copy)
                states.store(body, fold.init, lane + copy * shape.lanes);
        }));

        Block step(graph);
        const FoldState next = accumulated(graph, fold, states.load(step, shape.part));
        for (const OperationId store : states.store(step, next, shape.part))
            graph.mapper.tie(store, Mapper::Role::Within, graph.mapper.all(id, Mapper::Role::Within));

        Block after(graph);
        if (shape.copies > 1)
            after.add(overLanes(graph, shape.lanes, [&](Block& body, const Expr& lane) {
                states.store(body, mergeTree(body, fold.kind, states, lane, shape.copies, shape.lanes), lane);
            }));
        const FoldState merged = mergeLanes(graph, after, fold, states, shape.lanes);
        for (std::size_t part = 0; part < merged.size(); ++part)
            after.add(op::Assign{fold.results[part], merged[part]});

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
