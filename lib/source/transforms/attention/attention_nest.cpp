#include "transforms/attention/attention_nest.hpp"
#include "analysis/queries.hpp"
#include "tileroll/unstable/loops.hpp"

#include <algorithm>

namespace tileroll {
namespace {

using Operations = std::vector<OperationId>;

Operations scoreLoopsOf(const KernelGraph& graph, const Path& path) {
    Operations loops = graph.control.all<op::ForLoop>(path.top);
    std::erase_if(loops, [&](OperationId id) { return !graph.control.get<op::ForLoop>(id).reducesApart; });
    return loops;
}

const op::Fold& foldIn(const KernelGraph& graph, OperationId loop) {
    return graph.control.get<op::Fold>(graph.control.body(loop).back());
}

} // namespace

bool isAttention(const KernelGraph& graph, const Path& path) {
    return !scoreLoopsOf(graph, path).empty();
}

Computation AttentionNest::computationOf(const KernelGraph& graph, const std::vector<Expr>& expressions) const {
    return tileroll::computationOf(graph, keyLoop, call(DataType::Bool, "all", expressions));
}

AttentionNest::AttentionNest(KernelGraph& graph, Path& path) {
    const Operations scoreLoops = scoreLoopsOf(graph, path);
    keyLoop = *graph.control.parent(scoreLoops.front());
    keys = graph.dimensionOf(keyLoop);
    std::vector<op::Fold> given;
    for (const OperationId id : graph.control.body(keyLoop))
        if (const auto* fold = graph.control.find<op::Fold>(id))
            given.push_back(*fold);

    std::vector<Expr> weights, shared;
    for (const OperationId loop : scoreLoops) {
        weights.insert(weights.end(), {foldIn(graph, loop).left, foldIn(graph, loop).right});
        shared.push_back(foldIn(graph, loop).right);
    }
    for (const op::Fold& fold : given) {
        if (fold.kind == ReduceKind::LogSumExp)
            weights.push_back(exponent = fold.terms.front());
        weights.push_back(fold.left ? fold.left : fold.terms.back());
        if (fold.left)
            shared.push_back(fold.right);
    }
    const auto byWeights = computationOf(graph, weights).uses, byShared = computationOf(graph, shared).uses;
    Operations batch, rowLoops, columnLoops;
    for (const OperationId loop : sectionLoops(graph, path)) {
        const Expr axis = graph.variableOf(loop);
        (!byShared.contains(axis) ? rowLoops : byWeights.contains(axis) ? batch : columnLoops).push_back(loop);
    }
    // Positions go outside heads, so that the rows of a tile see nearly the same keys.
    const auto byTerms = computationOf(graph, {weights.begin() + 2 * std::ssize(scoreLoops), weights.end()}).uses;
    std::ranges::stable_partition(rowLoops, [&](OperationId loop) { return byTerms.contains(graph.variableOf(loop)); });
    Operations order = batch;
    order.insert(order.end(), rowLoops.begin(), rowLoops.end());
    order.insert(order.end(), columnLoops.begin(), columnLoops.end());
    reorder(graph, order);
    for (const OperationId loop : batch)
        makeTileNumber(graph, path, loop);
    rows = fusedAxis(graph, rowLoops);
    columns = fusedAxis(graph, columnLoops);

    const auto factor = [&](const Expr& value, DimensionId own, DimensionId depth) {
        return factorOf(graph, keyLoop, tileroll::computationOf(graph, keyLoop, value), own, depth);
    };
    for (const OperationId loop : scoreLoops) {
        const op::Fold& fold = foldIn(graph, loop);
        scores.push_back({factor(fold.left, rows, graph.dimensionOf(loop)),
                          factor(fold.right, keys, graph.dimensionOf(loop)), fold.results.front()});
    }
    for (const op::Fold& fold : given) {
        if (fold.left) {
            // Weights that are not yet normalised would round differently anyway, so only a narrow Dot rounds those.
            const bool mayStayWide = fold.kind == ReduceKind::LogSumExp && fold.left.op() == Op::Cast &&
                                     fold.left.operand(0).type() == type();
            values = {factor(fold.right, columns, keys), mayStayWide ? fold.left.operand(0) : cast(type(), fold.left),
                      fold.left.type().element, fold.kind == ReduceKind::LogSumExp, fold.results.back()};
        } else if (fold.kind == ReduceKind::Max && fold.terms.front() == exponent) {
            maxima.push_back(fold.results.front());
        } else {
            folds.push_back({fold.kind, fold.init.back(), fold.terms.back(), fold.results.back()});
        }
    }

    rowEpilogue = epilogue = {graph.control.body(*graph.control.parent(keyLoop)), rows, columns};
    IndexWalker walker(graph.coordinates);
    const auto isStoreOf = [&](bool ofRow) {
        return [&, ofRow](OperationId id) {
            const auto* store = graph.control.find<op::Store>(id);
            const auto varies = [&](const Expr& e) {
                return dependsOn(e, graph.coordinates.variable(columns)) || (values && dependsOn(e, values->result));
            };
            return id == keyLoop ||
                   (store && ofRow != (varies(store->value) ||
                                       varies(walker.index(*graph.mapper.find(id, Mapper::Role::Address)))));
        };
    };
    std::erase_if(epilogue.operations, isStoreOf(true));
    std::erase_if(rowEpilogue.operations, isStoreOf(false));
}
} // namespace tileroll
