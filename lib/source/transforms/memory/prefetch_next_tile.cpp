#include "transforms/memory.hpp"

#include "analysis/access_patterns.hpp"
#include "analysis/queries.hpp"
#include "analysis/scopes.hpp"
#include "transforms/memory/stream_stores.hpp"
#include "transforms/tiling/tile_sizes.hpp"

#include <algorithm>
#include <ranges>

namespace tileroll {
namespace {

using Kind = op::ForLoop::Kind;

struct NextTileLoads {
    /// From the staged tile.
    OperationId load;
    std::vector<op::Place> lines{};
};

Substitution toNextTile(const KernelGraph& graph, const Path& path) {
    Substitution next;
    Expr carries = boolean(true);
    for (const DimensionId id : std::views::reverse(path.tileNumbers)) {
        const Expr number = graph.coordinates.variable(id);
        const Expr wraps = logicalNot(less(number + 1, graph.coordinates[id].extent));
        next[number] = select(carries, select(wraps, 0, number + 1), number);
        carries = carries & wraps;
    }
    return next;
}

/// The loops of the tile around `load`, from its lanes outwards in the order of memory. None unless it has lanes.
std::vector<OperationId> loopsAlongRows(const KernelGraph& graph, const Path& path, OperationId load) {
    std::vector<OperationId> loops;
    for (OperationId id = *graph.control.parent(load); id != path.top; id = *graph.control.parent(id))
        if (graph.control.find<op::ForLoop>(id))
            loops.push_back(id);
    const auto vectors = std::ranges::find_if(loops, [&](auto id) { return isLoopOfKind(graph, id, Kind::Serial); });
    if (vectors == loops.end() || !isLoopOfKind(graph, loops.front(), Kind::Vectorised))
        return {};
    std::rotate(loops.begin() + 1, vectors, vectors + 1);
    return loops;
}

std::optional<NextTileLoads> findNextTileLoads(const KernelGraph& graph, const Path& path) {
    const std::optional<OperationId> staged = firstStagedLoad(graph, path);
    if (!staged || !isLoopOfKind(graph, *graph.control.parent(*staged), Kind::Vectorised))
        return std::nullopt;
    const StorageId tile = placeOf(graph.control[*staged])->storage;
    const std::vector<OperationId> stores = graph.control.all<op::Store>(path.top);
    OperationId filling =
        *std::ranges::find(stores, tile, [&](auto id) { return placeOf(graph.control[id])->storage; });
    while (isLoopOfKind(graph, *graph.control.parent(filling), Kind::Unrolled) ||
           isLoopOfKind(graph, *graph.control.parent(filling), Kind::Vectorised))
        filling = *graph.control.parent(filling);
    const auto source = heaviest(graph, accessesIn(graph, filling), [](const AccessPattern& a) { return !a.isStore; });
    const std::vector<OperationId> loops =
        source ? loopsAlongRows(graph, path, source->operation) : std::vector<OperationId>();
    if (loops.empty())
        return std::nullopt;

    const OperationId lanes = *graph.control.parent(*staged);
    const op::Place& from = *placeOf(graph.control[source->operation]);
    const Expr first = substitute(placeOf(graph.control[*staged])->offset, {{graph.variableOf(lanes), 0}});
    const Expr pays = exceedsCache(graph) & logicalNot(path.prefetchesNextTile);
    NextTileLoads site{*staged};
    for (int lane = 0; lane < *graph.extentOf(lanes).asInteger();
         lane += graph.machine.cacheLineBytes / source->elementBytes) {
        Substitution there = toNextTile(graph, path);
        Expr rest = first + lane;
        for (const OperationId loop : loops) {
            there[graph.variableOf(loop)] = mod(rest, graph.extentOf(loop));
            rest = floorDiv(rest, graph.extentOf(loop));
        }
        site.lines.push_back({from.storage, substitute(from.offset, there), pays & substitute(from.guard, there)});
    }
    Substitution atStart;
    for (const OperationId loop : loops)
        atStart[graph.variableOf(loop)] = 0;
    Definitions inTile(graph, path.top);
    if (inTile.areUsedBy(substitute(from.offset, atStart)) || inTile.areUsedBy(substitute(from.guard, atStart)))
        return std::nullopt;
    return site;
}

class PrefetchNextTile : public SiteTransform<NextTileLoads> {
public:
    PrefetchNextTile()
        : SiteTransform("prefetch_next_tile", Need::Optimising, "staged tiles",
                        {.needs = {Property::Resolved}, .precedes = {Property::Vectorised, Property::Unrolled}}) {}

private:
    std::vector<NextTileLoads> find(const KernelGraph& graph) const override {
        std::vector<NextTileLoads> found;
        if (!graph.machine.prefetches())
            return found;
        for (const Path& path : graph.paths)
            if (const auto site = path.transposes && !path.reshaped ? findNextTileLoads(graph, path) : std::nullopt)
                found.push_back(*site);
        return found;
    }

    void change(KernelGraph& graph, const NextTileLoads& site) const override {
        for (const op::Place& line : site.lines)
            graph.control.insertBefore(site.load, {graph.control.add(op::Prefetch{line})});
    }
};

} // namespace

std::unique_ptr<Transform> makePrefetchNextTile() {
    return std::make_unique<PrefetchNextTile>();
}

} // namespace tileroll
