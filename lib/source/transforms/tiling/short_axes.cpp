#include "transforms/tiling/short_axes.hpp"

#include "analysis/access_patterns.hpp"

#include <algorithm>

namespace tileroll {

bool isShortStep(const Expr& step) {
    constexpr int longest = 4;
    const std::int64_t length = step ? step.asInteger().value_or(0) : 0;
    return length >= 2 && length <= longest;
}

std::optional<OperationId> findShortAxis(const KernelGraph& graph, const Path& path,
                                         const std::vector<OperationId>& loops) {
    if (!graph.machine.permutesLanes || !path.useVectors || loops.size() < 2 ||
        !graph.willHave(Property::AccessesMerged))
        return std::nullopt;
    const std::vector<AccessPattern> accesses = accessesIn(graph, loops.back());
    for (const OperationId loop : loops) {
        if (!isShortStep(graph.extentOf(loop)))
            continue;
        const Expr along = graph.variableOf(loops[loops.size() - (loop == loops.back() ? 2 : 1)]);
        const auto isInterleaved = [&](const AccessPattern& access) {
            return coefficientOf(access.offset, along) == graph.extentOf(loop) &&
                   access.isContiguousAlong(graph.variableOf(loop));
        };
        const auto suits = [&](const AccessPattern& access) {
            const Expr step = coefficientOf(access.offset, along);
            return step == Expr(0) || step == Expr(1) || step == graph.extentOf(loop) || step == -graph.extentOf(loop);
        };
        if (std::ranges::any_of(accesses, isInterleaved) && std::ranges::all_of(accesses, suits))
            return loop;
    }
    return std::nullopt;
}

} // namespace tileroll
