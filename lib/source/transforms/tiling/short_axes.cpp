#include "transforms/tiling/short_axes.hpp"

#include "analysis/access_patterns.hpp"
#include "analysis/queries.hpp"

#include <algorithm>
#include <set>

namespace tileroll {
namespace {

/// Whether the accesses like this one, over the `count` steps of `across`, leave no gap from lane to lane of `along`.
bool fillsItsRun(const KernelGraph& graph, const AccessPattern& access, const std::vector<AccessPattern>& all,
                 const Expr& along, const Expr& across, std::int64_t count) {
    const Expr step = coefficientOf(access.offset, along);
    if (!step || !step.asInteger())
        return false;
    const auto storageOf = [&](const AccessPattern& a) { return placeOf(graph.control[a.operation])->storage; };
    const Expr first = substitute(access.offset, {{across, 0}});
    std::set<std::int64_t> places;
    for (const AccessPattern& other : all)
        for (std::int64_t i = 0; i < count && storageOf(other) == storageOf(access); ++i)
            if (const auto distance = (substitute(other.offset, {{across, i}}) - first).asInteger())
                places.insert(*distance);
    return std::abs(*step.asInteger()) <= std::ssize(places);
}

} // namespace

std::optional<OperationId> findShortAxis(const KernelGraph& graph, const Path& path,
                                         const std::vector<OperationId>& loops) {
    if (!graph.machine.permutesLanes || !path.useVectors || loops.size() < 2 ||
        !graph.willHave(Property::AccessesMerged))
        return std::nullopt;
    const std::vector<AccessPattern> accesses = accessesIn(graph, loops.back());
    for (const OperationId loop : loops) {
        if (!isShort(graph.extentOf(loop)))
            continue;
        const std::int64_t count = *graph.extentOf(loop).asInteger();
        const Expr across = graph.variableOf(loop);
        const Expr along = graph.variableOf(loops[loops.size() - (loop == loops.back() ? 2 : 1)]);
        const auto isInterleaved = [&](const AccessPattern& access) {
            return access.isContiguousAlong(across) && dependsOn(access.offset, along);
        };
        const auto suits = [&](const AccessPattern& a) {
            return fillsItsRun(graph, a, accesses, along, across, count);
        };
        if (std::ranges::any_of(accesses, isInterleaved) && std::ranges::all_of(accesses, suits))
            return loop;
    }
    return std::nullopt;
}

bool hasShortPasses(const KernelGraph& graph, const Path& path) {
    if (!graph.machine.permutesLanes || !graph.willHave(Property::Unrolled))
        return false;
    const std::vector<std::vector<OperationId>> passes = passNests(graph, path);
    return !passes.empty() && std::ranges::all_of(passes, [&](auto& pass) { return isShort(lengthOf(graph, pass)); });
}

} // namespace tileroll
