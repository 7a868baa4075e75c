#include "lowering/migration.hpp"

#include "transforms/canonical.hpp"
#include "transforms/tiling/short_axes.hpp"

#include <algorithm>

namespace tileroll {
namespace {

bool hasExtent(const KernelGraph& graph, const std::function<bool(const Expr&)>& accept) {
    return std::ranges::any_of(graph.control.all<op::ForLoop>(),
                               [&](OperationId loop) { return accept(graph.extentOf(loop)); });
}

bool assignsToSlice(const KernelGraph& graph) {
    return makeNarrowToSlices()->stage(graph).applies;
}

bool gathers(const KernelGraph& graph) {
    return std::ranges::any_of(graph.coordinates.edges(), [&](EdgeId edge) {
        return std::holds_alternative<Lookup>(graph.coordinates[edge].mapping);
    });
}

bool hasShortSlice(const KernelGraph& graph) {
    static constexpr int widestVector = 64;
    return hasExtent(graph, [](const Expr& extent) {
        return !extent.asInteger() && rangeOf(extent).highest.value_or(widestVector) < widestVector;
    });
}

bool hasShortAxis(const KernelGraph& graph) {
    return graph.machine.permutesLanes && hasExtent(graph, isShortStep);
}

constexpr std::pair<std::string_view, bool (*)(const KernelGraph&)> retiledParts[] = {
    {"an assignment to a slice", assignsToSlice},
    {"a gather", gathers},
    {"a slice that is shorter than a vector", hasShortSlice},
    {"an axis of 2 to 4 elements", hasShortAxis},
};

} // namespace

std::string_view retiledPartOf(const KernelGraph& graph) {
    for (const auto& [part, isIn] : retiledParts)
        if (isIn(graph))
            return part;
    return {};
}

} // namespace tileroll
