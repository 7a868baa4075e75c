#include "transforms/memory.hpp"

#include "analysis/access_patterns.hpp"
#include "analysis/queries.hpp"
#include "transforms/memory/stream_stores.hpp"
#include "transforms/reduction/shared_reads.hpp"
#include "transforms/tiling/tile_sizes.hpp"

#include <algorithm>

namespace tileroll {
namespace {

// What is fetched past the end of a run may never be read.
constexpr int distancesInShortestRun = 4;
// A plain copy of longer rows is faster when left to the hardware.
constexpr int longestCopiedRowBytes = 384;

struct Site {
    OperationId load;
    int lanes;
    Expr pays;
};

/// How many neighbouring elements the section reads, at best, where up to `pieces` loads lie side by side.
Expr runOf(const KernelGraph& graph, const Expr& offset, std::vector<DimensionId> axes, std::int64_t pieces) {
    Expr run = 1;
    const auto strideOf = [&](DimensionId axis) { return coefficientOf(offset, graph.coordinates.variable(axis)); };
    const auto continues = [&](DimensionId axis) {
        return strideOf(axis) == run || (run != Expr(1) && strideOf(axis) == run * pieces);
    };
    for (auto next = axes.begin(); (next = std::ranges::find_if(axes, continues)) != axes.end(); axes.erase(next))
        run = strideOf(*next) * graph.coordinates[*next].extent;
    return atLargestSizes(run);
}

/// The extent of the axis along which `offset` is contiguous.
Expr rowLengthOf(const KernelGraph& graph, const Expr& offset, const std::vector<DimensionId>& axes) {
    for (const DimensionId axis : axes)
        if (coefficientOf(offset, graph.coordinates.variable(axis)) == Expr(1))
            return atLargestSizes(graph.coordinates[axis].extent);
    return 0;
}

void findSites(const KernelGraph& graph, OperationId lanes, std::vector<Site>& found) {
    const std::vector<OperationId> stores = graph.control.all<op::Store>(lanes);
    if (stores.empty())
        return;
    std::vector<DimensionId> axes = graph.mapper.all(stores.back(), Mapper::Role::Within);
    std::erase_if(axes, [&](DimensionId axis) { return graph.coordinates[axis].extent == Expr(1); });
    const std::vector<LoadedElement> elements = elementsLoadedIn(graph, lanes);
    for (const OperationId id : graph.control.body(lanes)) {
        const auto element = std::ranges::find(elements, resultOf(graph.control[id]), &LoadedElement::result);
        if (element == elements.end())
            continue;
        const op::Place& place = graph.control.get<op::Load>(id).place;
        const auto fetchesIt = [&](OperationId other) {
            return placeOf(graph.control[other])->storage == place.storage;
        };
        if (std::ranges::any_of(graph.control.all<op::Prefetch>(lanes), fetchesIt))
            continue;
        // A load that ignores an axis finds its lines in the cache.
        const auto moves = [&](DimensionId axis) {
            return dependsOn(element->offset, graph.coordinates.variable(axis));
        };
        if (coefficientOf(place.offset, graph.variableOf(lanes)) != Expr(1) || !std::ranges::all_of(axes, moves))
            continue;
        const Expr run =
            runOf(graph, element->offset, axes, std::ranges::count(elements, element->buffer, &LoadedElement::buffer));
        const int bytes = sizeOf(graph[place.storage].type);
        Expr pays =
            exceedsCache(graph) & lessEqual(distancesInShortestRun * graph.machine.costs.prefetchBytes, run * bytes);
        if (waitsForMemory(graph, lanes))
            pays = pays & lessEqual(rowLengthOf(graph, element->offset, axes) * bytes, longestCopiedRowBytes);
        if (pays.time() == Time::Plan || pays.isTrue())
            found.push_back({id, int(*graph.extentOf(lanes).asInteger()), pays});
    }
}

class PrefetchAhead : public SiteTransform<Site> {
public:
    PrefetchAhead()
        : SiteTransform("prefetch_ahead", Need::Optimising, "loads of long runs",
                        {.needs = {Property::Resolved}, .precedes = {Property::Vectorised, Property::Unrolled}}) {}

private:
    std::vector<Site> find(const KernelGraph& graph) const override {
        std::vector<Site> found;
        if (!graph.machine.prefetches())
            return found;
        for (const Path& path : graph.paths)
            if (path.streamsElements)
                for (const OperationId loop : graph.control.all<op::ForLoop>(path.top))
                    if (isLoopOfKind(graph, loop, op::ForLoop::Kind::Vectorised))
                        findSites(graph, loop, found);
        return found;
    }

    void change(KernelGraph& graph, const Site& site) const override {
        const op::Place place = graph.control.get<op::Load>(site.load).place;
        const Expr ahead = place.offset + graph.machine.costs.prefetchBytes / sizeOf(graph[place.storage].type);
        graph.control.insertAfter(site.load, prefetchLines(graph, {place.storage, ahead, site.pays}, site.lanes));
    }
};

} // namespace

std::unique_ptr<Transform> makePrefetchAhead() {
    return std::make_unique<PrefetchAhead>();
}

} // namespace tileroll
