#include "transforms/canonical.hpp"

#include "analysis/access_patterns.hpp"
#include "analysis/queries.hpp"

#include <algorithm>
#include <unordered_set>

namespace tileroll {
namespace {

using Nest = std::vector<OperationId>;

/// The variables that values and guards in the nest look at.
std::unordered_set<Expr> observedIn(const KernelGraph& graph, OperationId outermost) {
    IndexWalker walker(graph.coordinates);
    std::unordered_set<Expr> seen;
    const auto observe = [&](const Expr& e) { walk(e, [&](const Expr& node) { return seen.insert(node).second; }); };
    for (const OperationId id : graph.control.descendants(outermost)) {
        for (const Expr& e : expressionsOf(graph.control[id]))
            observe(walker.resolve(e));
        if (const auto address = graph.mapper.find(id, Mapper::Role::Address))
            observe(walker.guard(*address));
    }
    return seen;
}

std::vector<Nest> runsToMerge(const KernelGraph& graph, const Nest& nest) {
    if (nest.size() < 2)
        return {};
    const std::vector<AccessPattern> accesses = accessesIn(graph, nest.front());
    const std::unordered_set<Expr> observed = observedIn(graph, nest.front());
    const auto continues = [&](OperationId outer, OperationId inner) {
        if (observed.contains(graph.variableOf(outer)) || observed.contains(graph.variableOf(inner)))
            return false;
        return std::ranges::all_of(accesses, [&](const AccessPattern& access) {
            const Expr step = coefficientOf(access.offset, graph.variableOf(inner));
            return step && coefficientOf(access.offset, graph.variableOf(outer)) == step * graph.extentOf(inner);
        });
    };

    std::vector<Nest> runs{{nest.front()}};
    for (std::size_t i = 1; i < nest.size(); ++i) {
        if (!continues(nest[i - 1], nest[i]))
            runs.emplace_back();
        runs.back().push_back(nest[i]);
    }
    std::erase_if(runs, [](const Nest& run) { return run.size() < 2; });
    return runs;
}

class MergeAxes : public SiteTransform<Nest> {
public:
    MergeAxes()
        : SiteTransform("merge_axes", Need::Optimising, "runs of contiguous axes", {.precedes = {Property::Tiled}}) {}

private:
    std::vector<Nest> find(const KernelGraph& graph) const override {
        std::vector<Nest> found;
        for (const Nest& nest : allNests(graph))
            std::ranges::move(runsToMerge(graph, nest), std::back_inserter(found));
        return found;
    }

    void change(KernelGraph& graph, const Nest& run) const override { fuse(graph, run); }
};

} // namespace

std::unique_ptr<Transform> makeMergeAxes() {
    return std::make_unique<MergeAxes>();
}

} // namespace tileroll
