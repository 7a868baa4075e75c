#include "lowering/migration.hpp"

#include "analysis/access_patterns.hpp"
#include "transforms/canonical.hpp"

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
    return hasExtent(graph, [](const Expr& extent) { return isShort(extent) && extent != Expr(1); });
}

constexpr std::pair<std::string_view, bool (*)(const KernelGraph&)> retiledParts[] = {
    {"an assignment to a slice", assignsToSlice},
    {"a gather", gathers},
    {"a slice that is shorter than a vector", hasShortSlice},
    {"an axis of 2 to 8 elements", hasShortAxis},
};

} // namespace

const std::map<std::string, std::string>& heirs() {
    static const std::map<std::string, std::string> table = {
        {"prefetch_next_row", "prefetch_ahead"},     {"prefetch_next_tile", "prefetch_ahead"},
        {"prefetch_rows", "prefetch_ahead"},         {"prefetch_slab", "prefetch_ahead"},
        {"transpose_in_registers", "shuffle_lanes"},
    };
    return table;
}

std::string heirOf(const std::string& transform) {
    const auto found = heirs().find(transform);
    return found == heirs().end() ? transform : found->second;
}

std::string_view renamedPartOf(const std::vector<KernelGraph>& graphs) {
    for (const KernelGraph& graph : graphs)
        for (const Path& path : graph.paths)
            if (path.product || path.attends)
                return "a matrix product";
    return {};
}

std::string_view retiledPartOf(const KernelGraph& graph) {
    for (const auto& [part, isIn] : retiledParts)
        if (isIn(graph))
            return part;
    return {};
}

} // namespace tileroll
