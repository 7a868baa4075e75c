#include "transforms/vector.hpp"

#include "analysis/access_patterns.hpp"
#include "analysis/queries.hpp"
#include "analysis/scopes.hpp"
#include "transforms/product/product.hpp"
#include "transforms/vector/lanes.hpp"

#include <algorithm>

namespace tileroll {
namespace {

using Kind = op::ForLoop::Kind;

struct Split {
    OperationId block;
    Expr isFull;
    /// The guards that `isFull` settles.
    std::unordered_set<Expr> settled;
};

bool isBlock(const KernelGraph& graph, OperationId id) {
    return isLoopOfKind(graph, id, Kind::Unrolled) || isLoopOfKind(graph, id, Kind::Vectorised);
}

/// Whether the guard of an access in a vectorised loop holds up to some lane, and no further.
bool endsLanes(const KernelGraph& graph, OperationId access, const Expr& guard) {
    const OperationId loop = *graph.control.parent(access);
    return isLoopOfKind(graph, loop, Kind::Vectorised) && guard.op() == Op::Less && guard.operand(0).type().isIndex &&
           coefficientOf(guard.operand(0), graph.variableOf(loop)) == Expr(1);
}

/// Those of tiles; those of a scan's chunks; and those of padding, which choose between a value and a constant.
std::unordered_set<Expr> edgeGuardsOf(const KernelGraph& graph) {
    std::unordered_set<Expr> guards(graph.edgeGuards.begin(), graph.edgeGuards.end());
    for (const Path& path : graph.paths)
        for (const OperationId id :
             path.orderedBy.empty() ? std::vector<OperationId>() : graph.control.descendants(path.top))
            if (const op::Place* place = placeOf(graph.control[id]))
                std::ranges::copy_if(conjunctsOf(place->guard), std::inserter(guards, guards.end()),
                                     [&](const Expr& guard) { return endsLanes(graph, id, guard); });
    std::unordered_set<Expr> seen;
    for (const OperationId id : graph.control.all<op::Store>())
        walk(graph.control.get<op::Store>(id).value, [&](const Expr& e) {
            if (e.op() == Op::Select && e.operand(2).op() == Op::Constant)
                for (const Expr& condition : conjunctsOf(e.operand(0)))
                    if (condition.op() == Op::Less && condition.operand(0).type().isIndex &&
                        condition.time() == Time::Kernel)
                        guards.insert(condition);
            return seen.insert(e).second;
        });
    return guards;
}

/// In a product, a gather's index is nearly always in range, and the same for a whole block.
void settleGathers(const KernelGraph& graph, const Definitions& inside, Split& split) {
    const auto settle = [&](const Expr& condition) {
        for (const Expr& part : conjunctsOf(condition))
            if (!inside.areUsedBy(part) && split.settled.insert(part).second)
                split.isFull = split.isFull & part;
    };
    std::unordered_set<Expr> loaded;
    for (const OperationId id : graph.control.all<op::Load>(split.block)) {
        const auto& load = graph.control.get<op::Load>(id);
        if (graph[load.place.storage].kind == Storage::Kind::Global)
            loaded.insert(load.result);
    }
    bool gathers = false;
    for (const Expr& e : arithmeticIn(graph, split.block))
        if (e.op() == Op::Select && loaded.contains(e.operand(1)) && e.operand(2).op() == Op::Constant &&
            !e.operand(0).operands().empty() && !e.operand(0).operand(0).type().isIndex) {
            settle(e.operand(0));
            gathers = true;
        }
    for (const OperationId id : gathers ? graph.control.all<op::Load>(split.block) : std::vector<OperationId>())
        settle(graph.control.get<op::Load>(id).place.guard);
}

Split splitFor(const KernelGraph& graph, OperationId block, const std::unordered_set<Expr>& edgeGuards) {
    const Definitions inside(graph, block);
    Split split{block, boolean(true), {}};
    for (const OperationId id : graph.control.descendants(block)) {
        const op::Place* place = placeOf(graph.control[id]);
        for (const Expr& guard : place ? conjunctsOf(place->guard) : std::vector<Expr>()) {
            if (!edgeGuards.contains(guard) || split.settled.contains(guard))
                continue;
            const Expr worst = inside.greatest(guard.operand(0));
            // One that is the same in every tile mostly folds away once the block is unrolled.
            const auto isWorkitem = [&](const Expr& v) { return v == graph.coordinates.variable(graph.workitem); };
            if (worst && !std::ranges::all_of(variablesOf(worst), isWorkitem) && !less(worst, 0).isFalse()) {
                split.isFull = split.isFull & less(worst, 0);
                split.settled.insert(guard);
            }
        }
    }
    if (!graph.machine.hasWorkitems && multipliesTiles(graph))
        settleGathers(graph, inside, split);
    return split;
}

bool usesRegisters(const KernelGraph& graph, OperationId block) {
    return std::ranges::any_of(graph.control.descendants(block), [&](OperationId id) {
        const op::Place* place = placeOf(graph.control[id]);
        return place && graph[place->storage].kind == Storage::Kind::Register;
    });
}

/// Whether a vectorised loop is around a short axis. Cut short, its accesses could not be merged, and lane by lane they
/// are only more code than a loop.
bool interleavesLanes(const KernelGraph& graph, OperationId block) {
    const Definitions inside(graph, block);
    // What happens once for all the lanes, such as drawing a ticket, cannot happen once for each.
    const auto joinsLanes = [&](OperationId id) {
        const op::Place* place = placeOf(graph.control[id]);
        return place &&
               (graph.control.find<op::Atomic>(id) || graph[place->storage].uniform ||
                (graph[place->storage].kind == Storage::Kind::Register && !inside.storages.contains(place->storage)));
    };
    const auto isApart = [&](const AccessPattern& access) {
        const Expr step = coefficientOf(access.offset, graph.variableOf(block));
        const std::int64_t elements = step ? step.asInteger().value_or(-1) : -1;
        return elements < 0 || elements > (access.isStore ? 1 : longestSpannedStep);
    };
    const std::vector<OperationId> operations = graph.control.descendants(block);
    return graph.machine.permutesLanes && std::ranges::any_of(accessesIn(graph, block), isApart) &&
           std::ranges::any_of(operations, [&](OperationId id) { return isLoopOfKind(graph, id, Kind::Unrolled); }) &&
           std::ranges::none_of(operations, joinsLanes);
}

/// If the block is all of a serial loop, and full up to some iteration, that iteration.
Expr endOfFullIterations(const KernelGraph& graph, const Split& split) {
    const OperationId parent = *graph.control.parent(split.block);
    const auto* loop = graph.control.find<op::ForLoop>(parent);
    if (!loop || !loop->end || loop->end == Expr(1) || loop->step != Expr(1) || graph.control.body(parent).size() > 1)
        return {};
    Expr end = loop->end;
    Expr everIsFull = boolean(true);
    for (const Expr& condition : conjunctsOf(split.isFull)) {
        if (!dependsOn(condition, loop->variable)) {
            everIsFull = everIsFull & condition;
            continue;
        }
        const Expr step = condition.op() == Op::Less ? coefficientOf(condition.operand(0), loop->variable) : Expr();
        if (!step || step.asInteger().value_or(0) <= 0)
            return {};
        end = min(end, ceilDiv(step * loop->variable - condition.operand(0), step));
    }
    return max(select(everIsFull, end, 0), loop->begin);
}

class SplitFullFromEdge : public SiteTransform<Split> {
public:
    SplitFullFromEdge()
        : SiteTransform("split_full_from_edge", Need::Optimising, "blocks with edge guards",
                        {.needs = {Property::Resolved}, .precedes = {Property::Vectorised, Property::Unrolled}}) {}

private:
    std::vector<Split> find(const KernelGraph& graph) const override {
        const std::unordered_set<Expr> edgeGuards = edgeGuardsOf(graph);
        const auto startsBlock = [&](OperationId id) { return isBlock(graph, id); };
        std::vector<OperationId> operations;
        for (const Path& path : graph.paths)
            if (!graph.machine.hasWorkitems || !path.useVectors ||
                (path.rows != Path::Rows::InRegisters && !path.transposes))
                std::ranges::copy(graph.control.descendants(path.root), std::back_inserter(operations));
        std::vector<Split> found;
        for (const OperationId id : operations) {
            // Work-items that must meet cannot take different versions.
            if (!startsBlock(id) || std::ranges::any_of(graph.control.ancestors(id), startsBlock) ||
                synchronises(graph, id))
                continue;
            if (Split split = splitFor(graph, id, edgeGuards); !split.settled.empty())
                found.push_back(std::move(split));
        }
        return found;
    }

    void change(KernelGraph& graph, const Split& split) const override {
        // A loop with no branch in it lets the compiler keep its constants in registers.
        const Expr end = graph.machine.hasWorkitems ? Expr() : endOfFullIterations(graph, split);
        const OperationId edge = end ? *graph.control.parent(split.block) : split.block;
        Cloner cloner(graph);
        const OperationId full = cloner(edge);
        Substitution settled;
        for (const Expr& guard : split.settled)
            settled[cloner(guard)] = boolean(true);
        Rewriter settle(std::move(settled));
        graph.control.rewrite(cloner.copyOf(split.block), settle);

        if (end) {
            graph.control.get<op::ForLoop>(full).end = graph.control.get<op::ForLoop>(edge).begin = end;
            graph.control.insertBefore(edge, {full});
        } else {
            graph.control.insertBefore(graph.control.wrap(edge, op::Conditional{logicalNot(split.isFull)}),
                                       {graph.control.add(op::Conditional{split.isFull, true}, {full})});
        }
        if (isLoopOfKind(graph, split.block, Kind::Unrolled) ? !usesRegisters(graph, split.block)
                                                             : interleavesLanes(graph, split.block))
            setKind(graph, split.block, Kind::Serial);
    }
};

} // namespace

std::unique_ptr<Transform> makeSplitFullFromEdge() {
    return std::make_unique<SplitFullFromEdge>();
}

} // namespace tileroll
