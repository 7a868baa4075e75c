#include "transforms/distribute/tile_numbering.hpp"

#include "transforms/block.hpp"
#include "transforms/product/product.hpp"

#include <algorithm>

namespace tileroll {
namespace {

Expr tilesPerItem(const KernelGraph& graph, int section) {
    Expr tiles = 0;
    for (const Path& path : graph.paths)
        if (path.section == section)
            tiles = select(path.chosen, atLargestSizes(tilesOf(graph, path)), tiles);
    return tiles;
}

/// Whether only the device knows how many tiles each item has.
bool isRagged(const KernelGraph& graph, int section) {
    return graph.sections[section].item && std::ranges::any_of(graph.paths, [&](const Path& path) {
               return path.section == section && tilesOf(graph, path).time() == Time::Kernel;
           });
}

Expr tilesOfSection(const KernelGraph& graph, int section) {
    const Expr each = tilesPerItem(graph, section);
    const Expr all = graph.sections[section].item ? apply(Op::ItemSum, {each}) : each;
    return isRagged(graph, section) ? min(all, workgroupLimit()) : all;
}

void connectPath(KernelGraph& graph, const Path& path, DimensionId source) {
    graph.control.get<op::Conditional>(path.root).condition = path.chosen;
    if (path.tileNumbers.empty())
        return;
    const Expr tiles = tilesOf(graph, path);
    const DimensionId own = graph.coordinates.add(Dimension::Kind::Linear, "tile_in_path", atLargestSizes(tiles));
    graph.coordinates.connect(PassThrough{}, {source}, {own});

    // The plan counted tiles for the largest sizes that the device might find.
    if (tiles.time() == Time::Kernel)
        graph.control.wrap(path.top, op::Conditional{less(graph.coordinates.variable(source), tiles)});
    graph.control.insertBefore(path.top, {nameIndex(graph, own)});
    graph.control.insertBefore(path.top, nameTileNumbers(graph, path, own));
}

/// Walks through all the items, and takes every `shares`-th of their tiles, from the one numbered `share`.
void dealRaggedTiles(KernelGraph& graph, int section, DimensionId share, const Expr& shares, Block& block) {
    const StorageId next = block.declare("next_tile", cast(DataType::I64, graph.coordinates.variable(share)));
    Block ofItem(graph);
    const Expr first = cast(Type::index(), ofItem.load(next));
    for (const Path& path : graph.paths) {
        if (path.section != section)
            continue;
        graph.control.get<op::Conditional>(path.root).condition = path.chosen;
        const Expr tiles = tilesOf(graph, path);
        const DimensionId own = graph.coordinates.add(Dimension::Kind::ForLoop, "tile_in_path", atLargestSizes(tiles));
        const OperationId id = graph.addLoop(own, op::ForLoop::Kind::Serial);
        auto& loop = graph.control.get<op::ForLoop>(id);
        loop.begin = first;
        loop.end = tiles;
        loop.step = shares;
        graph.control.replace(path.top, {id, graph.addStore(next, 0, cast(DataType::I64, mod(first - tiles, shares)))});
        graph.control.setBody(id, {path.top});
        graph.control.insertBefore(path.top, nameTileNumbers(graph, path, own));
        ofItem.add(path.root);
    }
    block.add(graph.addLoop(*graph.sections[section].item, op::ForLoop::Kind::Serial, ofItem.operations()));
}

/// Finds the item of `tile`, and gives the tile's number within it.
DimensionId findItem(KernelGraph& graph, int section, DimensionId tile, Block& setUp, Block& perTile) {
    const Expr starts = apply(Op::ItemOffset, {tilesPerItem(graph, section)});
    const StorageId lastItem = setUp.declare("last_item", zero(DataType::I64));
    const Expr item = graph.local("item", Type::index(), 0, itemCount() - 1);
    const Expr number = graph.coordinates.variable(tile);
    Expr hint = cast(Type::index(), perTile.load(lastItem));
    std::optional<StorageId> lastStart;
    if (graph.sections[section].backwards) {
        lastStart = setUp.declare("last_start", zero(DataType::I64));
        hint = select(lessEqual(cast(Type::index(), perTile.load(*lastStart)), number), hint, 0);
    }
    perTile.add(op::Search{item, starts, itemCount(), number, hint});
    if (lastStart)
        perTile.store(*lastStart, cast(DataType::I64, starts));
    perTile.store(lastItem, cast(DataType::I64, item));

    const DimensionId within = graph.coordinates.add(Dimension::Kind::Linear, "tile_in_item");
    graph.coordinates.connect(Segment{item, starts}, {tile}, {*graph.sections[section].item, within});
    return within;
}

void dispatchSection(KernelGraph& graph, int section, DimensionId tile, Block& setUp, Block& perTile) {
    const DimensionId within = graph.sections[section].item ? findItem(graph, section, tile, setUp, perTile) : tile;
    for (const Path& path : graph.paths) {
        if (path.section == section) {
            connectPath(graph, path, within);
            perTile.add(path.root);
        }
    }
}

/// How many consecutive tiles of the section a workgroup takes; no expression for one.
Expr runLength(const KernelGraph& graph, int section) {
    constexpr int runBytes = 4 << 20;
    constexpr int longestRun = 64;
    if (dealingOf(graph) != Dealing::Runs || isRagged(graph, section))
        return {};
    const Expr count = tilesOfSection(graph, section);
    // The hardware prefetches past a tile's end, and a thread that transposes fetches its next tile itself.
    const auto transposes = [&](const Path& path) { return path.section == section && path.transposes; };
    if (!graph.sections[section].item || std::ranges::any_of(graph.paths, transposes))
        return max(count, 1);
    // The tiles of a list can be very unequal, so that one run each would not share them fairly.
    return min(max(floorDiv(count * runBytes, max(graph.work, 1)), 1), longestRun);
}

/// Renumbers the `count` tiles from `begin`, so that of those that one workgroup takes in turn, up to `length` are
/// consecutive. Runs are in the order of the workgroups, whichever gets the section's first tile. A workgroup then
/// takes the same part of every section, and finds in its cache the inputs that they share.
DimensionId numberInRuns(KernelGraph& graph, const Expr& number, const Expr& begin, const Expr& count,
                         const Expr& length, Block& body) {
    const Expr& workgroups = graph.workgroups;
    const Expr dealt = number - begin;
    const Expr inRound = length == max(count, 1) ? dealt : mod(dealt, length * workgroups);
    const Expr round = inRound == dealt ? count : min(length * workgroups, count - (dealt - inRound));
    const Expr own = mod(number, workgroups);
    // So many runs have one tile more, from that workgroup on and round to the first.
    const Expr longer = mod(round, workgroups), from = mod(begin, workgroups);
    const Expr longerBefore = begin == Expr(0)
                                  ? min(own, longer)
                                  : min(max(own - from, 0), longer) + min(own, max(from + longer - workgroups, 0));
    const Expr before = own * floorDiv(round, workgroups) + longerBefore;
    const DimensionId tile = graph.coordinates.add(Dimension::Kind::Linear, "tile_in_run", count);
    graph.coordinates.connect(Formula{dealt - inRound + before + floorDiv(inRound, graph.workgroups)},
                              CoordinateGraph::dimensionsIn(dealt), {tile});
    body.add(nameIndex(graph, tile));
    return tile;
}

DimensionId reverse(KernelGraph& graph, DimensionId dealt, const Expr& count, Block& body) {
    const DimensionId tile = graph.coordinates.add(Dimension::Kind::Linear, "tile_from_end", count);
    graph.coordinates.connect(Affine{-1, count - 1}, {dealt}, {tile});
    body.add(nameIndex(graph, tile));
    return tile;
}

} // namespace

Dealing dealingOf(const KernelGraph& graph) {
    if (!graph.persistent)
        return Dealing::OneEach;
    switch (graph.schedule.tileOrder) {
    case TileOrder::Strided: return Dealing::Strided;
    case TileOrder::Blocked: return Dealing::Blocked;
    case TileOrder::Dynamic: return Dealing::Dynamic;
    case TileOrder::Default: break;
    }
    // A mask makes the tiles of attention very unequal.
    if (graph.machine.hasWorkitems)
        return std::ranges::any_of(graph.paths, &Path::attends) ? Dealing::Dynamic : Dealing::Strided;
    // A product's tiles are few, long and uneven: on the CPU a ticket costs nothing beside them.
    return multipliesTiles(graph) && !std::ranges::all_of(graph.paths, &Path::hasSmallTiles) ? Dealing::Dynamic
                                                                                             : Dealing::Runs;
}

OperationId nameIndex(KernelGraph& graph, DimensionId dimension) {
    const OperationId id = graph.control.add(op::Assign{graph.coordinates.variable(dimension)});
    graph.mapper.tie(id, Mapper::Role::Defines, dimension);
    return id;
}

Expr tilesOf(const KernelGraph& graph, const Path& path) {
    Expr tiles = 1;
    for (const DimensionId number : path.tileNumbers)
        tiles = tiles * graph.coordinates[number].extent;
    return tiles;
}

std::vector<OperationId> nameTileNumbers(KernelGraph& graph, const Path& path, DimensionId tile) {
    std::vector<OperationId> names;
    if (!path.tileNumbers.empty())
        graph.coordinates.connect(Tile{}, {tile}, path.tileNumbers);
    for (const DimensionId number : path.tileNumbers)
        names.push_back(nameIndex(graph, number));
    return names;
}

Expr countTiles(const KernelGraph& graph) {
    Expr tiles = 0;
    for (int section = 0; section < int(graph.sections.size()); ++section)
        tiles = tiles + tilesOfSection(graph, section);
    return tiles;
}

TileDispatch dispatchTiles(KernelGraph& graph, DimensionId tile) {
    Block setUp(graph);
    Block perTile(graph);
    const int sections = int(graph.sections.size());
    const Expr number = graph.coordinates.variable(tile);
    Expr begin = 0;
    for (int section = 0; section < sections; ++section) {
        Block ofSection(graph);
        Block& body = sections == 1 ? perTile : ofSection;
        DimensionId within = graph.coordinates.derive(number - begin);
        if (const Expr length = runLength(graph, section))
            within = numberInRuns(graph, number, begin, tilesOfSection(graph, section), length, body);
        if (graph.sections[section].backwards)
            within = reverse(graph, within, tilesOfSection(graph, section), body);
        if (isRagged(graph, section))
            dealRaggedTiles(graph, section, within, tilesOfSection(graph, section), body);
        else
            dispatchSection(graph, section, within, setUp, body);
        const Expr end = begin + tilesOfSection(graph, section);
        if (sections > 1)
            perTile.add(op::Conditional{lessEqual(begin, number) & less(number, end)}, ofSection);
        begin = end;
    }
    return {setUp.operations(), perTile.operations()};
}

} // namespace tileroll
