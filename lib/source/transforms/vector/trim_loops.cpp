#include "transforms/vector.hpp"

#include "analysis/queries.hpp"
#include "analysis/scopes.hpp"

#include <algorithm>
#include <set>

namespace tileroll {
namespace {

struct Trim {
    OperationId loop;
    /// Each is negative in every iteration that has an effect, and rises with the loop's variable.
    std::set<Expr> limits;
};

/// What varies within one iteration, as far as the loop's bound is concerned.
Definitions varyingInside(const KernelGraph& graph, OperationId loop) {
    Definitions inside(graph, loop);
    inside.variables.erase(graph.variableOf(loop));
    for (const OperationId above : graph.control.ancestors(loop))
        if (isLoopOfKind(graph, above, op::ForLoop::Kind::Vectorised))
            inside.variables.insert(graph.variableOf(above));
    if (synchronises(graph, loop))
        inside.variables.insert(graph.coordinates.variable(graph.workitem));
    return inside;
}

std::set<Expr> limitsIn(const Expr& guard, const Expr& counter, const Definitions& inside) {
    std::set<Expr> limits;
    for (const Expr& condition : conjunctsOf(guard)) {
        if (condition.op() != Op::Less || !condition.operand(0).type().isIndex || !dependsOn(condition, counter))
            continue;
        const Expr least = inside.least(condition.operand(0));
        const Expr step = least ? coefficientOf(least, counter) : Expr();
        if (step && step.time() <= Time::Plan && rangeOf(step).lowest.value_or(0) > 0)
            limits.insert(least);
    }
    return limits;
}

std::set<Expr> commonLimits(const KernelGraph& graph, OperationId loop) {
    const Definitions inside = varyingInside(graph, loop);
    std::optional<std::set<Expr>> common;
    for (const OperationId id : graph.control.descendants(loop)) {
        if (!graph.control.find<op::Store>(id) && !graph.control.find<op::Atomic>(id))
            continue;
        const op::Place& place = *placeOf(graph.control[id]);
        if (inside.storages.contains(place.storage) && graph[place.storage].kind != Storage::Kind::Global)
            continue;
        std::set<Expr> limits = limitsIn(place.guard, graph.variableOf(loop), inside);
        if (common)
            std::erase_if(limits, [&](const Expr& limit) { return !common->contains(limit); });
        common = std::move(limits);
        if (common->empty())
            break;
    }
    return common.value_or(std::set<Expr>());
}

/// ceil(distance / step), with a dividend that is cheap to divide because it is never negative.
Expr iterationsBelow(const Expr& distance, const Expr& step) {
    return step.asInteger() ? ceilDiv(distance, step) : floorDiv(max(distance + step - 1, 0), step);
}

class TrimLoops : public SiteTransform<Trim> {
public:
    TrimLoops()
        : SiteTransform("trim_loops", Need::Optimising, "loops that run past the data",
                        {.needs = {Property::Resolved}, .precedes = {Property::Vectorised, Property::Unrolled}}) {}

private:
    std::vector<Trim> find(const KernelGraph& graph) const override {
        std::vector<Trim> found;
        for (const OperationId id : loopsOfKind(graph, op::ForLoop::Kind::Serial)) {
            const auto& loop = graph.control.get<op::ForLoop>(id);
            if (loop.end && loop.end != Expr(1) && loop.step == Expr(1))
                if (std::set<Expr> limits = commonLimits(graph, id); !limits.empty())
                    found.push_back({id, std::move(limits)});
        }
        return found;
    }

    void change(KernelGraph& graph, const Trim& trim) const override {
        auto& loop = graph.control.get<op::ForLoop>(trim.loop);
        Substitution nowTrue;
        for (const Expr& limit : trim.limits) {
            const Expr step = coefficientOf(limit, loop.variable);
            loop.end = min(loop.end, iterationsBelow(step * loop.variable - limit, step));
            if (const Expr condition = less(limit, 0); condition.op() == Op::Less)
                nowTrue[condition] = boolean(true);
        }
        Rewriter rewriter(std::move(nowTrue));
        for (const OperationId id : graph.control.body(trim.loop))
            graph.control.rewrite(id, rewriter);
    }
};

} // namespace

std::unique_ptr<Transform> makeTrimLoops() {
    return std::make_unique<TrimLoops>();
}

} // namespace tileroll
