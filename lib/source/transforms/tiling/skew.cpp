#include "transforms/tiling/skew.hpp"

#include "transforms/memory/stream_stores.hpp"
#include "transforms/tiling/tile_sizes.hpp"

#include <algorithm>

namespace tileroll {
namespace {

// In a shorter row, the lines at its two ends cost more than streaming saves.
constexpr int shortestRowBytes = 512;

/// From the tile's number and the index in it to the position along the whole direction.
const Edge& tilingOf(const KernelGraph& graph, OperationId stored) {
    const std::vector<EdgeId> edges = graph.coordinates.edges();
    return graph.coordinates[*std::ranges::find_if(edges, [&](EdgeId id) {
        const Edge& edge = graph.coordinates[id];
        return std::holds_alternative<Flatten>(edge.mapping) && edge.inputs.back() == graph.dimensionOf(stored);
    })];
}

/// A copy of the nest whose inner loop has `count` iterations, and starts `first` past its tile's start.
OperationId movedCopy(KernelGraph& graph, Cloner& cloner, OperationId loaded, OperationId stored, const Expr& first,
                      const Expr& count, const std::string& suffix = "") {
    const Edge tiling = tilingOf(graph, stored);
    CoordinateGraph& coordinates = graph.coordinates;
    const auto copyOf = [&](DimensionId id, const Expr& extent) {
        return coordinates.add(coordinates[id].kind, coordinates[id].name + suffix, extent);
    };
    const DimensionId row = copyOf(graph.dimensionOf(loaded), graph.extentOf(loaded));
    const DimensionId column = copyOf(graph.dimensionOf(stored), count);
    cloner.rename(graph.dimensionOf(loaded), row);
    const Expr inTile = cloner(first) + coordinates.variable(column);
    cloner.rename(graph.variableOf(stored), inTile);

    const DimensionId position = copyOf(tiling.outputs.front(), Expr(coordinates[tiling.outputs.front()].extent));
    const Expr start = coordinates.variable(tiling.inputs.front()) * graph.extentOf(stored);
    coordinates.connect(Flatten{}, {coordinates.derive(start + inTile)}, {position});
    cloner.rename(tiling.outputs.front(), position);
    cloner.rename(graph.dimensionOf(stored), coordinates.derive(inTile));

    std::vector<OperationId> body = graph.control.body(stored);
    for (OperationId& operation : body)
        operation = cloner(operation);
    const auto kindOf = [&](OperationId loop) { return graph.control.get<op::ForLoop>(loop).kind; };
    return graph.addLoop(row, kindOf(loaded), {graph.addLoop(column, kindOf(stored), body)});
}

} // namespace

std::optional<Skew> findSkew(const KernelGraph& graph, const Path& path, OperationId stored, const StagingCut& cut) {
    const Expr column = graph.variableOf(stored);
    const auto store = heaviest(graph, accessesIn(graph, stored),
                                [&](const AccessPattern& a) { return a.isStore && a.isContiguousAlong(column); });
    // What the first nest stores would be stored twice.
    if (!store || !cut.earlyStores.empty() || graph.sections[path.section].steered ||
        !graph.willHave(Property::StoresStreamed))
        return std::nullopt;
    const StorageId storage = placeOf(graph.control[store->operation])->storage;
    const int lineBytes = graph.machine.cacheLineBytes;
    const int boundary = lineBytes / store->elementBytes;
    const Expr start = substitute(store->offset, {{column, 0}});
    const auto isInPlace = [&](const AccessPattern& access) {
        return graph.buffers[graph[placeOf(graph.control[access.operation])->storage].buffer].role ==
               Buffer::Role::InPlace;
    };
    const auto isLoaded = [](const Expr& v) { return v.asVariable()->origin == Origin::Local; };
    if (!mayStream(graph, storage, lanesFor(graph, path, stored, 2) * store->elementBytes) ||
        mod(graph.extentOf(stored), boundary) != Expr(0) || std::ranges::any_of(variablesOf(start), isLoaded) ||
        std::ranges::any_of(accessesIn(graph, stored), isInPlace))
        return std::nullopt;

    const Expr address = addressOf(graph.buffers[graph[storage].buffer], graph[storage].buffer);
    const Expr length = atLargestSizes(graph.coordinates[tilingOf(graph, stored).outputs.front()].extent);
    const Expr aligned = isAligned(graph, storage, start, lineBytes);
    const Expr moves = exceedsCache(graph) & linesStream(graph) & logicalNot(aligned) &
                       equal(mod(address, store->elementBytes), 0) &
                       lessEqual(shortestRowBytes, length * store->elementBytes);
    if (moves.isFalse())
        return std::nullopt;
    return Skew{store->operation, boundary, moves | (aligned & linesStream(graph)), moves,
                select(moves, mod(-floorDiv(address, store->elementBytes) - start, boundary), 0)};
}

OperationId widenedCopy(KernelGraph& graph, Cloner& cloner, OperationId loaded, OperationId stored, const Skew& skew) {
    return movedCopy(graph, cloner, loaded, stored, 0,
                     graph.extentOf(stored) + skew.boundary * select(skew.moves, 1, 0));
}

void storeSkewed(KernelGraph& graph, Path& path, OperationId loaded, OperationId stored, const Skew& skew) {
    const Expr isFirstTile = equal(graph.coordinates.variable(tilingOf(graph, stored).inputs.front()), 0);
    Cloner ofHeads(graph);
    // The other loops keep the names that they have with no skew, which directives find.
    const OperationId heads = movedCopy(graph, ofHeads, loaded, stored, 0, skew.boundary, "_head");
    const OperationId inHead = graph.control.body(heads).front();
    for (const OperationId id : graph.control.all<op::Store>(heads)) {
        Expr& guard = placeOf(graph.control[id])->guard;
        guard = guard & less(graph.variableOf(inHead), ofHeads(skew.head));
    }
    Cloner ofRows(graph);
    const OperationId rows = movedCopy(graph, ofRows, loaded, stored, skew.head, graph.extentOf(stored));
    graph.control.get<op::Store>(ofRows.copyOf(skew.store)).streaming = skew.streams;
    graph.control.replace(loaded, {graph.control.add(op::Conditional{skew.moves & isFirstTile}, {heads}), rows});
    for (const OperationId along : {inHead, graph.control.body(rows).front()})
        splitOffLanes(graph, path, along, lanesFor(graph, path, along, 2));
}

} // namespace tileroll
