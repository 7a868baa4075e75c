#include "transforms/memory.hpp"

#include "analysis/access_patterns.hpp"
#include "analysis/queries.hpp"
#include "analysis/scopes.hpp"
#include "transforms/memory/stream_stores.hpp"
#include "transforms/tiling/tile_sizes.hpp"

namespace tileroll {
namespace {

struct Slab {
    /// From the staged tile.
    OperationId load;
    /// Where that load's position in the tile lies in the next slab.
    op::Place ahead;
};

std::optional<Slab> findSlab(const KernelGraph& graph, const Path& path) {
    // The last three count slabs, tiles along the loads, and tiles along the stores.
    const auto numbers = path.tileNumbers.rbegin();
    if (path.tileNumbers.size() < 3 || graph.coordinates[numbers[0]].extent != Expr(1))
        return std::nullopt;
    const std::optional<OperationId> staged = firstStagedLoad(graph, path);
    const auto source = heaviest(graph, accessesIn(graph, path.top), [](const AccessPattern& a) { return !a.isStore; });
    if (!staged || !source)
        return std::nullopt;

    const Expr slabNumber = graph.coordinates.variable(numbers[2]);
    const Expr tileNumber = graph.coordinates.variable(numbers[1]);
    const Expr slab = coefficientOf(source->offset, slabNumber);
    if (!slab || slab.time() > Time::Plan)
        return std::nullopt;
    Substitution atStart{{tileNumber, 0}};
    for (const OperationId loop : graph.control.all<op::ForLoop>(path.top))
        atStart[graph.variableOf(loop)] = 0;
    const Expr start = substitute(source->offset, atStart);
    const op::Place& inTile = *placeOf(graph.control[*staged]);
    const std::int64_t tileSize = graph[inTile.storage].size;
    const Expr pays = less(0, slab) & lessEqual(slab, atLargestSizes(graph.coordinates[numbers[1]].extent) * tileSize) &
                      lessEqual(slab * source->elementBytes, graph.machine.costs.prefetchedBlockBytes) &
                      exceedsCache(graph);
    if (pays.isFalse() || Definitions(graph, path.top).areUsedBy(start))
        return std::nullopt;
    return Slab{*staged,
                {placeOf(graph.control[source->operation])->storage,
                 start + slab + tileNumber * tileSize + inTile.offset, pays}};
}

class PrefetchSlab : public SiteTransform<Slab> {
public:
    PrefetchSlab()
        : SiteTransform("prefetch_slab", Need::Optimising, "tiles of all a slab's rows",
                        {.needs = {Property::Resolved}, .precedes = {Property::Vectorised, Property::Unrolled}}) {}

private:
    std::vector<Slab> find(const KernelGraph& graph) const override {
        std::vector<Slab> found;
        for (const Path& path : graph.paths)
            if (const auto site = path.transposes && graph.machine.prefetches() ? findSlab(graph, path) : std::nullopt)
                found.push_back(*site);
        return found;
    }

    void change(KernelGraph& graph, const Slab& site) const override {
        pathOf(graph, site.load)->prefetchesNextTile = site.ahead.guard;
        const OperationId loop = *graph.control.parent(site.load);
        const bool isVector = isLoopOfKind(graph, loop, op::ForLoop::Kind::Vectorised);
        const std::int64_t lanes = isVector ? *graph.extentOf(loop).asInteger() : 1;
        graph.control.insertBefore(site.load, prefetchLines(graph, site.ahead, lanes));
    }
};

} // namespace

std::unique_ptr<Transform> makePrefetchSlab() {
    return std::make_unique<PrefetchSlab>();
}

} // namespace tileroll
