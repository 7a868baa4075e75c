#include "transforms/order.hpp"

#include "analysis/queries.hpp"
#include "transforms/order/records.hpp"
#include "transforms/tiling/tile_sizes.hpp"

#include <tileroll/unstable/loops.hpp>

#include <algorithm>
#include <bit>
#include <fmt/format.h>
#include <functional>

namespace tileroll {
namespace {

using Kind = op::ForLoop::Kind;

// Of a tile's records. They fit the nearest cache, or leave room for other workgroups.
constexpr int cpuRecordBytes = 32768;
constexpr int gpuRecordBytes = 16384;
constexpr int fewestRecords = 16;

Expr powerOfTwoFor(const Expr& count) {
    return apply(Op::PowerOfTwoCeil, {count});
}

class SortTiler {
public:
    SortTiler(KernelGraph& graph, Path& path)
        : graph_(graph), path_(path), keyLoop_(passNests(graph, path).front().front()),
          placeLoop_(passNests(graph, path).back().front()),
          key_(graph.control.get<op::SortKey>(graph.control.all<op::SortKey>(keyLoop_).front()).key),
          lanes_(graph.machine.hasWorkitems ? 1 : lanesFor(graph, path, keyLoop_)),
          rowAxis_(graph.dimensionOf(fuse(graph, sectionLoops(graph, path)))) {
        like_ = {graph.local("record", DataType::I64)};
        if (key_.type() == DataType::I64)
            like_.push_back(graph.local("record_place", DataType::I64));
        chooseSizes();
    }

    void run() {
        firstRow_ = addTileNumber("row_tile", ceilDiv(graph_.coordinates[rowAxis_].extent, rows_)) * rows_;
        const Expr run = addTileNumber("run", runs_);
        start_ = run * slots_ * depth_;

        Block tile(graph_);
        records_ = StateStorage(tile, like_, "s", capacity_, Storage::Kind::Shared);
        meet(graph_, tile);
        loadGroups(tile);
        repeat(graph_, tile, "round", min(depth_, 2), Kind::Serial, [&](Block& body, const Expr& round) {
            if (depth_ != Expr(1)) {
                Block second(graph_);
                loadBestGroups(second);
                body.add(op::Conditional{less(0, round)}, second);
            }
            meet(graph_, body);
            addSortingNetwork(graph_, body, records_, rows_ * slots_, slots_);
        });
        if (lessEqual(runs_, 1).isTrue())
            writeResults(tile, nullptr);
        else
            mergeAndWrite(tile, run);
        graph_.control.setBody(path_.top, tile.operations());
        path_.notes.push_back(fmt::format("sorts up to {} records in a tile", capacity_));
        path_.orderedBy = "a sort";
        path_.tiled = true;
    }

private:
    void chooseSizes() {
        const int bytes = graph_.machine.hasWorkitems ? gpuRecordBytes >> graph_.shrink : cpuRecordBytes;
        const std::int64_t fitting = bytes / (sizeOf(DataType::I64) * std::ssize(like_));
        capacity_ = std::int64_t(std::bit_floor(
            std::uint64_t(std::clamp<std::int64_t>(scheduledTile(graph_, fitting), fewestRecords, fitting))));
        const Expr length = max(atLargestSizes(graph_.extentOf(keyLoop_)), 1);
        wanted_ = max(atLargestSizes(graph_.extentOf(placeLoop_)), 1);
        groups_ = powerOfTwoFor(wanted_);
        slots_ = min(powerOfTwoFor(length), capacity_);
        if (wanted_ != length) {
            // Both rounds are cheapest with about sqrt(length * groups) slots.
            const Expr bits = ceilDiv(apply(Op::Log2Ceil, {length * groups_}), 2);
            slots_ =
                max(min(slots_, cast(Type::index(),
                                     apply(Op::ShiftLeft, {integer(DataType::I64, 1), cast(DataType::I64, bits)}))),
                    1);
            depth_ = max(min(floorDiv(slots_, groups_), ceilDiv(length, slots_)), 1);
        }
        runs_ = lessEqual(length, capacity_).isTrue() ? 1 : max(ceilDiv(length, slots_ * depth_), 1);
        rows_ = max(min(floorDiv(capacity_, slots_), atLargestSizes(graph_.coordinates[rowAxis_].extent)), 1);
    }

    Expr addTileNumber(std::string name, const Expr& count) {
        return graph_.coordinates.variable(path_.tileNumbers.emplace_back(
            graph_.coordinates.add(Dimension::Kind::MacroTileNumber, std::move(name), count)));
    }

    /// Makes copies of `loop`'s body that are about a position in one of the tile's rows.
    Cloner clonerAt(OperationId loop, const Expr& row, const Expr& position) {
        Cloner cloner(graph_);
        cloner.rename(rowAxis_, positionAlong(graph_, rowAxis_, firstRow_ + row));
        cloner.rename(graph_.dimensionOf(loop), positionAlong(graph_, graph_.dimensionOf(loop), position));
        return cloner;
    }

    /// Past the end it has the greatest key, and so comes after all that is real.
    Record recordAt(Block& block, const Expr& row, const Expr& position, const Expr& counts = boolean(true)) {
        Cloner cloner = clonerAt(keyLoop_, row, position);
        for (const OperationId load : graph_.control.all<op::Load>(keyLoop_)) {
            Expr& guard = placeOf(graph_.control[block.add(cloner(load))])->guard;
            guard = guard & counts;
        }
        const Expr greatest = ruleOf(ReduceKind::Min).init(key_.type().element).front();
        return recordOf(select(less(position, graph_.extentOf(keyLoop_)) & counts, cloner(key_), greatest), position);
    }

    void forEachInRows(Block& block, std::string name, const Expr& count,
                       const std::function<void(Block&, const Expr& row, const Expr&)>& fill) {
        repeat(graph_, block, "row", rows_, Kind::Parallel, [&](Block& ofRow, const Expr& row) {
            repeat(graph_, ofRow, std::move(name), count, Kind::Parallel,
                   [&](Block& body, const Expr& index) { fill(body, row, index); });
        });
    }

    /// Each slot gets the least of its group: the records that are a multiple of the slots apart.
    void loadGroups(Block& block) {
        repeat(graph_, block, "member", depth_, Kind::Serial, [&](Block& ofMember, const Expr& member) {
            forEachInRows(
                ofMember, "slots", ceilDiv(slots_, lanes_), [&](Block& vector, const Expr& row, const Expr& first) {
                    repeat(graph_, vector, "lane", lanes_, Kind::Vectorised, [&](Block& body, const Expr& lane) {
                        const Expr slot = first * lanes_ + lane, offset = row * slots_ + slot;
                        Record record = recordAt(body, row, start_ + member * slots_ + slot);
                        const std::size_t loads = body.operations().size();
                        if (depth_ != Expr(1))
                            record = chosen(less(0, member), earlierOf(records_.load(body, offset), record), record);
                        records_.store(body, record, offset);
                        for (const OperationId id : std::span(body.operations()).subspan(loads))
                            placeOf(graph_.control[id])->guard = less(slot, slots_);
                    });
                });
        });
    }

    void loadBestGroups(Block& block) {
        const StorageId best = block.declare(
            {.kind = Storage::Kind::Shared, .name = "best_groups", .type = DataType::I32, .size = capacity_ / 2});
        const auto word = [](const Expr& index) { return cast(DataType::I32, index); };
        forEachInRows(block, "group", groups_, [&](Block& body, const Expr& row, const Expr& group) {
            const Expr position = positionIn(records_.load(body, row * slots_ + group));
            body.store(best, word(position) & word(slots_ - 1), row * groups_ + group);
        });
        meet(graph_, block);
        forEachInRows(block, "slot", slots_, [&](Block& body, const Expr& row, const Expr& slot) {
            const Expr group = cast(
                Type::index(), body.load(best, row * groups_ + cast(Type::index(), word(slot) & word(groups_ - 1))));
            const Expr member =
                cast(Type::index(), apply(Op::ShiftRight, {word(slot), word(apply(Op::Log2Ceil, {groups_}))}));
            records_.store(body, recordAt(body, row, start_ + member * slots_ + group, less(member, depth_)),
                           row * slots_ + slot);
        });
    }

    void mergeAndWrite(Block& tile, const Expr& run) {
        const Expr allRows = atLargestSizes(graph_.coordinates[rowAxis_].extent);
        RunMerger merger(graph_, path_, tile, like_, {allRows, runs_, min(wanted_, slots_), wanted_, firstRow_, run});
        const StorageId finishes = tile.declare("finishes", integer(DataType::I32, 1));
        Block several(graph_), results(graph_);
        merger.merge(several, records_, finishes);
        tile.add(op::Conditional{less(1, runs_)}, several);
        writeResults(results, &merger);
        tile.add(op::Conditional{apply(Op::NotEqual, {tile.load(finishes), zero(DataType::I32)})}, results);
    }

    void writeResults(Block& block, RunMerger* merger) {
        forEachInRows(block, "rank", wanted_, [&](Block& body, const Expr& row, const Expr& rank) {
            const Expr isMerged = less(1, runs_);
            Record record = records_.load(body, select(isMerged, 0, row * slots_ + rank));
            if (merger)
                record = chosen(isMerged, merger->load(body, rank, isMerged), record);
            Cloner cloner = clonerAt(placeLoop_, row, rank);
            for (const OperationId id : graph_.control.body(placeLoop_)) {
                if (const auto* place = graph_.control.find<op::SortedPlace>(id))
                    cloner.rename(place->result, cast(DataType::I64, positionIn(record)));
                else
                    body.add(cloner(id));
            }
        });
    }

    KernelGraph& graph_;
    Path& path_;
    OperationId keyLoop_;
    OperationId placeLoop_;
    Expr key_;
    int lanes_;
    DimensionId rowAxis_;
    Record like_;
    StateStorage records_{std::vector<StorageId>()};
    std::int64_t capacity_ = 0;

    // Plan time. A tile has `rows_` rows of `slots_` groups of `depth_` records, and a row has `runs_` tiles. The
    // `wanted_` records are in the best `groups_` groups.
    Expr wanted_;
    Expr groups_;
    Expr slots_;
    Expr depth_ = 1;
    Expr runs_;
    Expr rows_;

    // Where the tile starts.
    Expr firstRow_;
    Expr start_;
};

class TileSorts : public SiteTransform<std::size_t> {
public:
    TileSorts() : SiteTransform("tile_sorts", Need::Required, "paths that sort", {.precedes = {Property::Tiled}}) {}

private:
    std::vector<std::size_t> find(const KernelGraph& graph) const override {
        return pathsWhere(graph, [&](const Path& path) { return !graph.control.all<op::SortKey>(path.top).empty(); });
    }

    void change(KernelGraph& graph, const std::size_t& site) const override {
        SortTiler(graph, graph.paths[site]).run();
    }
};

} // namespace

std::unique_ptr<Transform> makeTileSorts() {
    return std::make_unique<TileSorts>();
}

} // namespace tileroll
