#include "transforms/tiling.hpp"

#include "analysis/queries.hpp"
#include "transforms/memory.hpp"
#include "transforms/memory/stream_stores.hpp"
#include "transforms/tiling/skew.hpp"
#include "transforms/tiling/tile_sizes.hpp"

#include <algorithm>
#include <unordered_set>

namespace tileroll {
namespace {

using Kind = op::ForLoop::Kind;
struct Site {
    std::size_t path;
    /// Along the loads' direction, around the loop along the stores'.
    OperationId loaded;
    OperationId stored;
    StagingCut cut;
};

/// Removes the loads in `loop`'s body that nothing after them uses.
void removeUnusedLoads(KernelGraph& graph, OperationId loop) {
    IndexWalker walker(graph.coordinates);
    std::unordered_set<Expr> used;
    const auto use = [&](const Expr& e) { walk(e, [&](const Expr& node) { return used.insert(node).second; }); };
    std::vector<OperationId> body = graph.control.body(loop);
    std::ranges::reverse(body);
    for (const OperationId id : body) {
        if (const auto* load = graph.control.find<op::Load>(id); load && !used.contains(load->result)) {
            graph.control.replace(id, {});
            continue;
        }
        std::ranges::for_each(expressionsOf(graph.control[id]), use);
        if (const auto address = graph.mapper.find(id, Mapper::Role::Address)) {
            use(walker.index(*address));
            use(walker.guard(*address));
        }
    }
}

class Stager {
public:
    Stager(KernelGraph& graph, const Site& site)
        : graph_(graph), site_(site), path_(graph.paths[site.path]), cloner_(graph),
          rows_(rangeOf(graph.extentOf(site.loaded)).highest.value()),
          rowLength_(*graph.extentOf(site.stored).asInteger()),
          flat_(storesWholeRows(graph, site.loaded, graph.variableOf(site.loaded), rowLength_)) {}

    void run() {
        if (canStoreDirectly())
            addDirectVersion();
        skew_ = flat_ ? std::nullopt : findSkew(graph_, path_, site_.stored, site_.cut);
        declareTiles();
        const OperationId loaded =
            skew_ ? widenedCopy(graph_, cloner_, site_.loaded, site_.stored, *skew_) : cloner_(site_.loaded);
        const OperationId stored = graph_.control.body(loaded).front();
        before_.push_back(loaded);
        if (graph_.machine.hasWorkitems) {
            // The first barrier keeps this tile's writes behind the last tile's reads.
            before_.insert(before_.end() - 1, graph_.control.add(op::Barrier{}));
            before_.push_back(graph_.control.add(op::Barrier{}));
        }
        graph_.control.insertBefore(site_.loaded, before_);
        fillTiles(loaded, stored);
        drainTiles();
    }

private:
    bool isEarly(OperationId store) const { return std::ranges::count(site_.cut.earlyStores, store) > 0; }

    /// Whether the second nest would only copy a tile that is one piece of the output.
    bool canStoreDirectly() const {
        const std::vector<OperationId> stores = graph_.control.all<op::Store>(site_.stored);
        return graph_.machine.streamsStores && flat_ && stores.size() == 1 &&
               graph_.control.get<op::Store>(stores.front()).value == site_.cut.values.front();
    }

    /// That copy pays for itself only as streaming stores. Where all fits the cache, the output is its own tile.
    void addDirectVersion() {
        Cloner direct(graph_);
        const OperationId loaded = direct(site_.loaded);
        const OperationId stored = direct.copyOf(site_.stored);
        const Expr fitsCache = logicalNot(linesStream(graph_));
        const OperationId otherwise = graph_.control.wrap(site_.loaded, op::Conditional{logicalNot(fitsCache)});
        graph_.control.insertBefore(otherwise, {graph_.control.add(op::Conditional{fitsCache}, {loaded})});
        reorder(graph_, {stored, loaded});
        passThroughRegisters(stored, loaded, graph_.control.all<op::Store>(stored));
    }

    /// Rows an odd number of banks, or of cache lines, apart let a column be written without conflicts.
    std::int64_t pitchFor(DataType type) const {
        const Machine& machine = graph_.machine;
        if (flat_)
            return rowLength_;
        if (machine.bankBytes > 0)
            return rowLength_ + std::max(machine.bankBytes / sizeOf(type), 1);
        const int perLine = machine.cacheLineBytes / sizeOf(type);
        const std::int64_t length = rowLength_ + (skew_ ? skew_->boundary : 0);
        return length + (length % (2 * perLine) == 0 ? perLine : 0);
    }

    Expr tileOffset(DataType type, const Expr& row, const Expr& column) const { return row * pitchFor(type) + column; }

    void declareTiles() {
        for (const Expr& value : site_.cut.values) {
            const DataType type = stagedType(value);
            tiles_.push_back(graph_.addStorage(
                {.kind = Storage::Kind::Shared, .name = "staging", .type = type, .size = rows_ * pitchFor(type)}));
            before_.push_back(graph_.control.add(op::Declare{tiles_.back()}));
        }
    }

    void fillTiles(OperationId loaded, OperationId stored) {
        std::vector<DimensionId> axes;
        for (const OperationId store : graph_.control.all<op::Store>(site_.stored)) {
            axes = graph_.mapper.all(cloner_.copyOf(store), Mapper::Role::Within);
            graph_.control.replace(isEarly(store) ? store : cloner_.copyOf(store), {});
        }
        std::vector<OperationId> body = graph_.control.body(stored);
        std::vector<OperationId> stores;
        for (std::size_t i = 0; i < tiles_.size(); ++i) {
            const DataType type = graph_[tiles_[i]].type;
            const Expr offset = tileOffset(type, graph_.variableOf(loaded), graph_.variableOf(stored));
            stores.push_back(graph_.addStore(tiles_[i], offset, cast(type, cloner_(site_.cut.values[i]))));
            if (!graph_.machine.hasWorkitems)
                graph_.mapper.tie(stores.back(), Mapper::Role::Within, axes);
        }
        body.insert(body.end(), stores.begin(), stores.end());
        graph_.control.setBody(stored, body);
        removeUnusedLoads(graph_, stored);
        reorder(graph_, {stored, loaded});
        if (graph_.machine.hasWorkitems)
            return spreadOverLines(stored, loaded);
        const bool hasRoom = rows_ * rowLength_ * site_.cut.bytesPerElement() <= graph_.machine.sharedBytes / 4;
        if (!site_.cut.earlyStores.empty() && hasRoom)
            computeRowByRow(stored, loaded, stores);
        passThroughRegisters(stored, loaded, stores);
    }

    /// Squares would write a few bytes to each of many rows of an output that is not transposed. So a copy of the nest
    /// runs first, along the rows. It writes those outputs, and leaves the values for the squares in tiles of its own.
    void computeRowByRow(OperationId stored, OperationId loaded, const std::vector<OperationId>& stores) {
        Cloner rows(graph_);
        std::vector first{rows(stored)};
        std::vector<OperationId> body;
        for (const OperationId store : stores) {
            const DataType type = graph_[graph_.control.get<op::Store>(store).place.storage].type;
            const std::int64_t pitch = rows_ + graph_.machine.cacheLineBytes / sizeOf(type);
            const Expr offset = graph_.variableOf(stored) * pitch + graph_.variableOf(loaded);
            const StorageId tile = graph_.addStorage({.kind = Storage::Kind::Shared,
                                                      .name = "rows",
                                                      .type = type,
                                                      .size = *graph_.extentOf(stored).asInteger() * pitch});
            first.insert(first.begin(), graph_.control.add(op::Declare{tile}));
            const OperationId copy = rows.copyOf(store);
            const OperationId kept = graph_.addStore(tile, rows(offset), graph_.control.get<op::Store>(copy).value);
            graph_.mapper.tie(kept, Mapper::Role::Within, graph_.mapper.all(copy, Mapper::Role::Within));
            graph_.control.replace(copy, {kept});

            const Expr value = graph_.control.get<op::Store>(store).value = graph_.local("computed", type);
            const OperationId load = graph_.addLoad(value, tile, offset);
            graph_.mapper.tie(load, Mapper::Role::Within, graph_.mapper.all(store, Mapper::Role::Within));
            body.insert(body.end(), {load, store});
        }
        graph_.control.setBody(loaded, body);
        graph_.control.insertBefore(stored, first);
        splitOffLanes(graph_, path_, rows.copyOf(loaded), lanesFor(graph_, path_, rows.copyOf(loaded), 4));
    }

    /// Has a wave take a cache line from each of several rows, which spreads its scalar accesses over the banks.
    void spreadOverLines(OperationId across, OperationId along) {
        const int lanes = lanesFor(graph_, path_, along);
        int bytes = 1;
        for (const AccessPattern& access : accessesIn(graph_, along))
            bytes = std::max(bytes, access.isContiguousAlong(graph_.variableOf(along)) ? access.elementBytes : 1);
        const OperationId vectors = splitOffLanes(graph_, path_, along, lanes);
        const int perLine = graph_.machine.cacheLineBytes / (lanes * bytes);
        const std::int64_t count = *graph_.extentOf(vectors).asInteger();
        if (lanes > 1 && count > perLine && count % perLine == 0)
            reorder(graph_, {split(graph_, vectors, perLine, true, {"_line", "_in_line"}).outer, across});
    }

    /// Collects a square of vectors along the loads, and stores it as vectors along the tile's rows.
    void passThroughRegisters(OperationId stored, OperationId loaded, const std::vector<OperationId>& stores) {
        // Rows of 16 bytes fill the registers that shuffle them, whatever they are computed from.
        const bool stagesBytes = site_.cut.bytesPerElement() == 1;
        const int lanes = stagesBytes ? std::min(lanesFor(graph_, path_, loaded, 2), 16)
                                      : std::min(lanesFor(graph_, path_, loaded), graph_.machine.registers / 2);
        if (lanes == 1)
            return;
        const SplitLoops columns = split(graph_, stored, lanes);
        const OperationId vectors = splitOffLanes(graph_, path_, loaded, lanes);
        reorder(graph_, {vectors, columns.inner});
        setKind(graph_, columns.inner, Kind::Unrolled);

        const DimensionId row = graph_.coordinates.add(Dimension::Kind::ForLoop, "row", lanes);
        const DimensionId column = graph_.coordinates.add(Dimension::Kind::Lane, "column", lanes);
        Cloner transposed(graph_);
        transposed.rename(graph_.dimensionOf(loaded), row);
        transposed.rename(graph_.dimensionOf(columns.inner), column);

        const Expr inSquare = graph_.variableOf(columns.inner) * lanes + graph_.variableOf(loaded);
        std::vector<OperationId> block;
        std::vector<OperationId> second;
        for (const OperationId store : stores) {
            const Expr value = graph_.control.get<op::Store>(store).value;
            const StorageId square = graph_.addStorage({.kind = Storage::Kind::Register,
                                                        .name = "square",
                                                        .type = value.type().element,
                                                        .size = std::int64_t{lanes} * lanes});
            block.push_back(graph_.control.add(op::Declare{square}));
            graph_.control.replace(store, {graph_.addStore(square, inSquare, value)});

            const Expr element = graph_.local("transposed", value.type());
            graph_.control.get<op::Store>(store).value = element;
            second.push_back(graph_.addLoad(element, square, transposed(inSquare)));
            second.push_back(transposed(store));
        }
        const OperationId whole =
            graph_.addLoop(graph_.coordinates.add(Dimension::Kind::ForLoop, "square", 1), Kind::Unrolled);
        block.push_back(columns.inner);
        block.push_back(graph_.addLoop(row, Kind::Unrolled, {graph_.addLoop(column, Kind::Vectorised, second)}));
        graph_.control.replace(columns.inner, {whole});
        graph_.control.setBody(whole, block);
    }

    void drainTiles() {
        Substitution staged;
        std::vector<OperationId> loads;
        for (std::size_t i = 0; i < tiles_.size(); ++i) {
            const Expr& value = site_.cut.values[i];
            const Expr element = graph_.local("staged", stagedType(value));
            const Expr offset =
                tileOffset(stagedType(value), graph_.variableOf(site_.loaded), graph_.variableOf(site_.stored));
            loads.push_back(graph_.addLoad(element, tiles_[i], offset));
            staged[value] = cast(value.type(), element);
        }
        for (const OperationId store : graph_.control.all<op::Store>(site_.stored)) {
            Expr& value = graph_.control.get<op::Store>(store).value;
            value = substitute(value, staged);
        }
        graph_.control.prepend(site_.stored, loads);
        removeUnusedLoads(graph_, site_.stored);

        if (!flat_ && graph_.machine.hasWorkitems)
            return spreadOverLines(site_.loaded, site_.stored);
        if (skew_)
            return storeSkewed(graph_, path_, site_.loaded, site_.stored, *skew_);
        const OperationId along = flat_ ? fuse(graph_, {site_.loaded, site_.stored}) : site_.stored;
        splitOffLanes(graph_, path_, along, lanesFor(graph_, path_, along, 2));
    }

    KernelGraph& graph_;
    const Site& site_;
    Path& path_;
    Cloner cloner_;
    std::int64_t rows_;
    std::int64_t rowLength_;
    /// The tile is one piece of the output, and is stored as one run whatever its rows' length.
    bool flat_;
    std::optional<Skew> skew_;
    std::vector<StorageId> tiles_;
    std::vector<OperationId> before_;
};

class StageThroughShared : public SiteTransform<Site> {
public:
    StageThroughShared()
        : SiteTransform("stage_through_shared", Need::Optimising, "transposing tiles",
                        {.precedes = {Property::Tiled}}) {}

private:
    std::vector<Site> find(const KernelGraph& graph) const override {
        std::vector<Site> found;
        for (const std::size_t i : pathsWhere(graph, [](const Path& path) { return path.transposes; })) {
            const std::vector<OperationId> nest = nestFrom(graph, graph.control.body(graph.paths[i].top).front());
            if (nest.size() != 2)
                continue;
            StagingCut cut = findStagingCut(graph, nest[0], graph.variableOf(nest[0]), graph.variableOf(nest[1]));
            if (!cut.values.empty())
                found.push_back({i, nest[0], nest[1], std::move(cut)});
        }
        return found;
    }

    void change(KernelGraph& graph, const Site& site) const override { Stager(graph, site).run(); }
};

} // namespace

std::unique_ptr<Transform> makeStageThroughShared() {
    return std::make_unique<StageThroughShared>();
}

} // namespace tileroll
