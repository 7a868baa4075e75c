#include "transforms/tiling.hpp"

#include "analysis/queries.hpp"
#include "transforms/memory/stream_stores.hpp"
#include "transforms/tiling/short_axes.hpp"
#include "transforms/tiling/staging_cut.hpp"
#include "transforms/tiling/tile_sizes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

namespace tileroll {
namespace {

constexpr std::int64_t longestWholeRow = 256;
constexpr std::int64_t longestNeedyRun = 32;
constexpr int shortestNarrowRun = 512;

/// Loops that are contiguous in one access, outermost first.
struct Direction {
    AccessPattern access;
    std::vector<OperationId> loops;
    Expr length = 1;
    /// A size may be tiny, and so counts for little.
    std::int64_t surelyLong = 1;

    /// Which of two directions needs another axis more.
    auto need() const { return std::pair(lessEqual(length, longestNeedyRun).isTrue(), -surelyLong); }

    /// Takes from `free` the loop that continues this direction.
    bool grow(const KernelGraph& graph, std::vector<OperationId>& free) {
        const auto next = std::ranges::find_if(
            free, [&](OperationId loop) { return coefficientOf(access.offset, graph.variableOf(loop)) == length; });
        if (next == free.end() || surelyLong >= longestWholeRow)
            return false;
        loops.insert(loops.begin(), *next);
        length = length * graph.extentOf(*next);
        surelyLong *= std::clamp<std::int64_t>(graph.extentOf(*next).asInteger().value_or(2), 1, longestWholeRow);
        free.erase(next);
        return true;
    }
};

struct Transposition {
    std::size_t path;
    Direction stored;
    Direction loaded;
    std::vector<OperationId> others;
    int stagedBytes;
};

struct TileShape {
    Expr loaded;
    std::int64_t stored;
};

std::optional<Transposition> findTransposition(const KernelGraph& graph, std::size_t index) {
    const Path& path = graph.paths[index];
    if (path.tiled || !path.useStaging || !passNests(graph, path).empty())
        return std::nullopt;
    const std::vector<OperationId> loops = sectionLoops(graph, path);
    if (findShortAxis(graph, path, loops))
        return std::nullopt;
    const std::vector<AccessPattern> accesses = accessesIn(graph, path.top);
    // Staging would part a scatter's store from the load of its index.
    const auto isScattered = [](const AccessPattern& access) {
        return access.isStore && std::ranges::any_of(variablesOf(access.offset), [](const Expr& v) {
                   return v.asVariable()->origin == Origin::Local;
               });
    };
    if (std::ranges::any_of(accesses, isScattered))
        return std::nullopt;
    const auto contiguousAxis = [&](const AccessPattern& access) {
        const auto loop =
            std::ranges::find_if(loops, [&](auto l) { return access.isContiguousAlong(graph.variableOf(l)); });
        return loop == loops.end() ? Expr() : graph.variableOf(*loop);
    };
    const auto loadAcross = [&](const AccessPattern& store) {
        const Expr along = contiguousAxis(store);
        return heaviest(graph, accesses, [&](const AccessPattern& load) {
            return along && !load.isStore && dependsOn(load.offset, along) && !load.isContiguousAlong(along) &&
                   contiguousAxis(load);
        });
    };
    const auto store = heaviest(graph, accesses, [&](const AccessPattern& a) { return a.isStore && loadAcross(a); });
    if (!store)
        return std::nullopt;

    Transposition found{index, {*store, {}}, {*loadAcross(*store), {}}, loops, 0};
    const StagingCut cut = findStagingCut(graph, path.top, contiguousAxis(found.loaded.access), contiguousAxis(*store));
    found.stagedBytes = cut.bytesPerElement();
    if (cut.values.empty() || !found.stored.grow(graph, found.others) || !found.loaded.grow(graph, found.others))
        return std::nullopt;
    // Where both want an axis, the shorter one gets it.
    for (bool grew = true; grew;) {
        const bool loadedFirst = found.loaded.need() > found.stored.need();
        grew = (loadedFirst ? found.loaded : found.stored).grow(graph, found.others) ||
               (loadedFirst ? found.stored : found.loaded).grow(graph, found.others);
    }
    return found;
}

std::int64_t floorToPowerOfTwo(std::int64_t n) {
    return std::int64_t(std::bit_floor(std::uint64_t(std::max<std::int64_t>(n, 1))));
}

std::int64_t fittedTo(const Expr& length, std::int64_t size) {
    const std::int64_t known = std::clamp<std::int64_t>(rangeOf(length).highest.value_or(size), 1, size);
    return std::int64_t(std::bit_ceil(std::uint64_t(known)));
}

TileShape chooseShape(const KernelGraph& graph, const Transposition& t, bool wholeRows) {
    const std::vector<std::int64_t>& asked = graph.schedule.tile;
    if (asked.size() >= 2)
        return {asked[asked.size() - 2], asked.back()};

    const bool gpu = graph.machine.hasWorkitems;
    const Machine::Costs& costs = graph.machine.costs;
    const std::int64_t bytes = costs.stagingBytes >> graph.shrink;
    const std::int64_t mostElements = gpu ? 32 * graph.workgroupSize : bytes;
    const std::int64_t elements =
        floorToPowerOfTwo(scheduledTile(graph, std::min(bytes / t.stagedBytes, mostElements)));
    const std::int64_t rowBytes = std::min((gpu ? 128 : 256) * t.stored.access.elementBytes, costs.storedRunBytes);

    const std::int64_t wanted = std::min(rowBytes / t.stored.access.elementBytes, elements);
    std::int64_t stored = fittedTo(t.stored.length, wanted);
    const std::int64_t longestRun = costs.longestRunBytes / t.loaded.access.elementBytes;
    const std::int64_t shortestRun = costs.shortestRunBytes / t.loaded.access.elementBytes;
    if (wholeRows && *t.stored.length.asInteger() * shortestRun <= 2 * elements) {
        stored = *t.stored.length.asInteger();
        const auto runFor = [&](std::int64_t tile) {
            return fittedTo(t.loaded.length,
                            std::max(floorToPowerOfTwo(std::min(tile / stored, longestRun)), shortestRun));
        };
        if (gpu)
            return {runFor(elements), stored};
        // Memory wants long runs. What comes from a cache is faster through a tile that fits the nearest.
        const std::int64_t least = runFor(elements / 4);
        return {least * select(exceedsCache(graph), runFor(2 * elements) / least, 1), stored};
    }
    if (gpu || !asked.empty()) {
        const std::int64_t loaded = fittedTo(t.loaded.length, std::min(elements / stored, longestRun));
        return {loaded, fittedTo(t.stored.length, elements / loaded)};
    }
    // Shuffles bound a narrow type, which gains nothing from short turns between loading and storing.
    const int runBytes = t.stagedBytes < 4 ? std::max(costs.loadedRunBytes, shortestNarrowRun) : costs.loadedRunBytes;
    const std::int64_t run = runBytes / t.loaded.access.elementBytes;
    const std::int64_t loaded = fittedTo(t.loaded.length, std::min(elements / stored, run * (wanted / stored)));
    return {loaded,
            fittedTo(t.stored.length, std::min(elements / loaded, wanted * std::max<std::int64_t>(run / loaded, 1)))};
}

/// As `splitIntoTiles`, after the stores' direction was. On the CPU, tiles follow each other along the loads for a band
/// of the longest run, and then along the stores. So rows are read in long runs, and few pages are written at a time.
OperationId splitIntoBands(KernelGraph& graph, Path& path, OperationId loop, const Expr& size, int elementBytes) {
    if (!graph.machine.prefetches())
        return splitIntoTiles(graph, path, loop, size);
    const std::int64_t most = graph.machine.costs.longestRunBytes / elementBytes / rangeOf(size).highest.value();
    const auto beforeStored = std::ssize(path.tileNumbers) - 1;
    const SplitLoops tiles = split(graph, loop, size, false, {"_tile", "_in"});
    graph.coordinates.setKind(graph.dimensionOf(tiles.inner), Dimension::Kind::MacroTileIndex);
    const Expr count = atLargestSizes(graph.extentOf(tiles.outer));
    const bool hasBands = most > 1 && count != Expr(1);
    const Expr evenly = hasBands ? max(ceilDiv(count, max(ceilDiv(count, most), 1)), 1) : 1;
    makeTileNumber(graph, path, hasBands ? split(graph, tiles.outer, evenly, false, {"_band", ""}).outer : tiles.outer);
    std::swap(path.tileNumbers[beforeStored], path.tileNumbers.back());
    if (hasBands)
        makeTileNumber(graph, path, tiles.outer);
    return tiles.inner;
}

class TileTranspositions : public SiteTransform<Transposition> {
public:
    TileTranspositions()
        : SiteTransform("tile_transpositions", Need::Optimising, "paths that transpose",
                        {.precedes = {Property::Tiled}}) {}

private:
    std::vector<Transposition> find(const KernelGraph& graph) const override {
        std::vector<Transposition> found;
        for (std::size_t path = 0; path < graph.paths.size(); ++path)
            if (auto transposition = findTransposition(graph, path))
                found.push_back(std::move(*transposition));
        return found;
    }

    void change(KernelGraph& graph, const Transposition& t) const override {
        Path& path = graph.paths[t.path];
        std::vector<OperationId> order = t.others;
        order.insert(order.end(), t.stored.loops.begin(), t.stored.loops.end());
        order.insert(order.end(), t.loaded.loops.begin(), t.loaded.loops.end());
        reorder(graph, order);
        for (const OperationId loop : t.others)
            makeTileNumber(graph, path, loop);
        OperationId stored = fuse(graph, t.stored.loops);
        OperationId loaded = fuse(graph, t.loaded.loops);

        const std::int64_t length = t.stored.length.asInteger().value_or(0);
        const bool wholeRows =
            length > 0 && length <= longestWholeRow && storesWholeRows(graph, stored, graph.variableOf(loaded), length);
        const TileShape shape = chooseShape(graph, t, wholeRows);
        path.notes.push_back(fmt::format("tiles of {} along {} by {} along {}", *rangeOf(shape.loaded).highest,
                                         graph.control.get<op::ForLoop>(loaded).name, shape.stored,
                                         graph.control.get<op::ForLoop>(stored).name));
        stored = splitIntoTiles(graph, path, stored, shape.stored);
        loaded = splitIntoBands(graph, path, loaded, shape.loaded, t.loaded.access.elementBytes);
        reorder(graph, {loaded, stored});

        if (const int shortest = graph.machine.costs.shortestStagedAxis; shortest > 0)
            for (const Direction* direction : {&t.stored, &t.loaded})
                if (!direction->length.asInteger())
                    path.assume(lessEqual(shortest, atLargestSizes(direction->length)));
        path.runs = {t.loaded.length, t.stored.length};
        path.tiled = path.transposes = true;
    }
};

} // namespace

std::unique_ptr<Transform> makeTileTranspositions() {
    return std::make_unique<TileTranspositions>();
}

} // namespace tileroll
