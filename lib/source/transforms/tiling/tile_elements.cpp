#include "transforms/tiling.hpp"

#include "analysis/access_patterns.hpp"
#include "analysis/queries.hpp"
#include "transforms/tiling/short_axes.hpp"
#include "transforms/tiling/tile_sizes.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace tileroll {
namespace {

// Where each element runs a loop of its own.
constexpr std::int64_t cpuTileRows = 64;
constexpr int interleavedBytes = 16384;
// Each is a stream for the hardware's prefetcher to follow.
constexpr int mostInterleavedRows = 8;

/// Where loads and stores go through whole rows in different orders, has a few rows that are neighbours in the stores
/// run inside the loads' order. Both sides then move long pieces. Gives whether it did.
bool interleaveRows(KernelGraph& graph, std::vector<OperationId>& loops) {
    if (loops.size() < 3)
        return false;
    const OperationId rows = loops[loops.size() - 2];
    const Expr rowLength = graph.extentOf(loops.back());
    const auto load =
        heaviest(graph, accessesIn(graph, loops.back()), [](const AccessPattern& a) { return !a.isStore; });
    if (!load || !load->isContiguousAlong(graph.variableOf(loops.back())) ||
        !dependsOn(load->offset, graph.variableOf(rows)))
        return false;
    std::vector<OperationId> order(loops.begin(), loops.end() - 1);
    std::ranges::stable_sort(order, std::greater(),
                             [&](OperationId loop) { return typicalStride(*load, graph.variableOf(loop)); });
    if (order.back() == rows)
        return false;

    const Expr count = atLargestSizes(graph.extentOf(rows));
    const Expr wanted = min(max(floorDiv(interleavedBytes / load->elementBytes, max(atLargestSizes(rowLength), 1)), 1),
                            mostInterleavedRows);
    const Expr evenly = max(ceilDiv(count, max(ceilDiv(count, wanted), 1)), 1);
    std::ranges::replace(order, rows, split(graph, rows, evenly).outer);
    order.push_back(rows);
    reorder(graph, order);
    order.push_back(loops.back());
    loops = order;
    return true;
}

/// Moves `loop` inside the others, and takes it off their list.
void unrollInnermost(KernelGraph& graph, std::vector<OperationId>& loops, OperationId loop) {
    std::erase(loops, loop);
    loops.push_back(loop);
    reorder(graph, loops);
    setKind(graph, loop, op::ForLoop::Kind::Unrolled);
    loops.pop_back();
}

void unrollPasses(KernelGraph& graph, Path& path) {
    for (const std::vector<OperationId>& pass : passNests(graph, path))
        for (const OperationId loop : pass)
            setKind(graph, loop, op::ForLoop::Kind::Unrolled);
    path.rows = Path::Rows::InRegisters;
    path.notes.emplace_back("each lane reduces a row of its own");
}

class TileElements : public SiteTransform<std::size_t> {
public:
    TileElements()
        : SiteTransform("tile_elements", Need::Required, "paths not yet tiled", {.precedes = {Property::Tiled}}) {}

private:
    std::vector<std::size_t> find(const KernelGraph& graph) const override {
        return pathsWhere(graph, [&](const Path& path) {
            return !path.tiled && (!graph.willHave(Property::ReductionsTiled) ||
                                   graph.control.all<op::Fold>(path.top).empty() || hasShortPasses(graph, path));
        });
    }

    void change(KernelGraph& graph, const std::size_t& site) const override {
        Path& path = graph.paths[site];
        std::vector<OperationId> loops = sectionLoops(graph, path);
        if (hasShortPasses(graph, path))
            unrollPasses(graph, path);
        const bool isFlat = path.rows == Path::Rows::InRegisters || passNests(graph, path).empty();
        if (const auto axis = passNests(graph, path).empty() ? findShortAxis(graph, path, loops) : std::nullopt)
            unrollInnermost(graph, loops, *axis);
        path.runs = {graph.extentOf(loops.back())};
        const int lanes = isFlat ? lanesFor(graph, path, loops.back(), 2) : 1;
        const bool interleaved = isFlat && interleaveRows(graph, loops);
        std::int64_t elements = 0;
        if (graph.machine.hasWorkitems) {
            const std::int64_t perRound = std::int64_t{graph.workgroupSize} * lanes;
            const int rounds = isFlat ? iterationsInFlight(graph, loops.back(), lanes) : 1;
            elements = std::max<std::int64_t>(scheduledTile(graph, perRound * rounds) / perRound, 1) * perRound;
            loops.back() = splitOffLanes(graph, path, loops.back(), lanes, loops.size() > 1);
            splitIntoTiles(graph, path, fuse(graph, loops), elements / lanes);
        } else {
            elements = (scheduledTile(graph, isFlat ? graph.machine.costs.tileElements : cpuTileRows) + lanes - 1) /
                       lanes * lanes;
            splitOffLanes(graph, path, blockForCache(graph, path, loops, elements, interleaved ? 2 : 1).back(), lanes);
        }
        path.notes.push_back(fmt::format("tiles of {} elements", elements));
        path.tiled = true;
    }
};

} // namespace

std::unique_ptr<Transform> makeTileElements() {
    return std::make_unique<TileElements>();
}

} // namespace tileroll
