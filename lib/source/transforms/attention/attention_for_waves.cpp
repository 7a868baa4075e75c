// Attention for a workgroup of waves. Each wave has whole rows of the scores and of the results in its registers, so a
// row's maximum takes only shuffles. The weights pass through shared storage on their way into the second Dot.
#include "transforms/attention/attention_tile.hpp"
#include "transforms/product/shared_staging.hpp"
#include "transforms/product/wave_grid.hpp"

#include <algorithm>
#include <bit>
#include <fmt/format.h>

namespace tileroll {
namespace {

using Kind = op::ForLoop::Kind;

class WaveAttention : public AttentionTile {
public:
    WaveAttention(KernelGraph& graph, Path& path, const AttentionNest& nest) : AttentionTile(graph, path, nest) {
        for (const AttentionNest::Scores& scores : nest.scores)
            instructions_.push_back(
                matrixInstructionFor(graph.machine, scores.queries.type(), scores.keys.type(), nest.type()));
        if (nest.values)
            instructions_.push_back(
                matrixInstructionFor(graph.machine, nest.values->weightType, nest.values->factor.type(), nest.type()));
        // A lane must hold the same rows of every product.
        if (std::ranges::any_of(instructions_, &MatrixInstruction::isLanewise))
            std::ranges::fill(instructions_, lanewiseInstruction(nest.type()));
        constexpr int mostHalvings = 12;
        int shrink = graph.shrink + (path.useVectors ? 0 : 2);
        do
            chooseShape(shrink);
        while (sharedBytes() >= (graph.schedule.sharedMemory
                                     ? std::min(graph.schedule.sharedMemory, graph.machine.mostSharedBytes())
                                     : graph.machine.mostSharedBytes()) &&
               ++shrink < mostHalvings);
        path.notes.push_back(fmt::format("tiles of {} queries by {} columns, with {} keys at a time and {}", height_,
                                         width_, blockKeys_,
                                         instructions_[0].isLanewise() ? "multiply-adds" : instructions_[0].function));
    }

private:
    /// Halves the keys, the depth and the columns in turn.
    void chooseShape(int shrink) {
        const auto sized = [&](int usual, int turn, std::int64_t most, int least) {
            return std::max(int(std::bit_ceil(std::uint64_t(
                                std::clamp<std::int64_t>(most, 1, std::max(usual >> (shrink + turn) / 3, 1))))),
                            least);
        };
        std::array least{1, 1, 1};
        int bytes = 1;
        for (const MatrixInstruction& instruction : instructions_) {
            std::ranges::transform(least, WaveGrid::leastOf(graph_.machine, instruction), least.begin(),
                                   std::ranges::max);
            bytes = std::max(bytes, sizeOf(instruction.factorType));
        }
        const std::vector<std::int64_t>& asked = graph_.schedule.tile;
        const int rows = instructions_[0].isLanewise() ? 2 * least[0] : least[0],
                  waves = graph_.workgroupSize / graph_.machine.waveSize;
        height_ = rows * waves;
        blockKeys_ = sized(128 / bytes, 2, std::min(mostOf(nest_.keys), asked.size() > 1 ? asked[1] : INT_MAX),
                           std::max(least[1], least[2]));
        width_ = sized(256 / bytes, 0, mostOf(nest_.columns), least[1]);
        grids_.clear();
        depths_.clear();
        for (const AttentionNest::Scores& scores : nest_.scores) {
            grids_.emplace_back(graph_, instructions_[grids_.size()], std::array{rows, blockKeys_},
                                std::array{waves, 1});
            depths_.push_back(sized(256 / bytes, 1, mostOf(scores.keys.depth), least[2]));
        }
        if (nest_.values)
            grids_.emplace_back(graph_, instructions_.back(), std::array{rows, width_}, std::array{waves, 1});
    }

    std::int64_t sharedBytes() const {
        // Room for tickets and flags.
        std::int64_t bytes = 256;
        for (std::size_t n = 0; n < grids_.size(); ++n) {
            const bool isOfScores = n < nest_.scores.size();
            const int depth = isOfScores ? depths_[n] : blockKeys_;
            bytes += (grids_[n].elementsOf(0, !isOfScores || nest_.scores[n].queries.alongDepth, depth) +
                      grids_[n].elementsOf(1, (isOfScores ? nest_.scores[n].keys : nest_.values->factor).alongDepth,
                                           depth)) *
                     sizeOf(instructions_[n].factorType);
        }
        return bytes;
    }

    void declareTiles(Block& tile) override {
        for (std::size_t n = 0; n < nest_.scores.size(); ++n) {
            queries_.push_back(
                grids_[n].declareFactor(tile, "queries", 0, nest_.scores[n].queries.alongDepth, depths_[n]));
            keys_.push_back(grids_[n].declareFactor(tile, "keys", 1, nest_.scores[n].keys.alongDepth, depths_[n]));
        }
        if (!nest_.values)
            return;
        weights_ = grids_.back().declareFactor(tile, "weights", 0, true, blockKeys_);
        values_ = grids_.back().declareFactor(tile, "values", 1, nest_.values->factor.alongDepth, blockKeys_);
        results_ = tile.declare({.kind = Storage::Kind::Register,
                                 .name = "results",
                                 .type = nest_.type(),
                                 .size = grids_.back().sumsPerWorkitem()});
    }

    Storage storageFor(std::string name, DataType type, bool ofKeys) const override {
        return {.kind = Storage::Kind::Register, .name = std::move(name), .type = type, .size = grids_[0].held(ofKeys)};
    }

    void forEachRow(Block& block, const RowVisitor& visit) override {
        repeat(graph_, block, "row", grids_[0].held(0), Kind::Unrolled,
               [&](Block& body, const Expr& i) { visit(body, {grids_[0].firstHeld(0) + i, i}); });
    }

    void forEachKeys(Block& block, const Row& row, const Span& /*keys*/, const KeysVisitor& visit) override {
        const int held = grids_[0].held(1),
                  count = std::min(held, graph_.machine.vectorBytes / sizeOf(instructions_.back().factorType));
        repeat(graph_, block, "key", held / count, Kind::Unrolled, [&](Block& body, const Expr& step) {
            std::vector<Key> some;
            for (int n = 0; n < count; ++n)
                some.push_back(
                    {grids_[0].firstHeld(1) + step * count + n, row.slot * held + step * count + n, step * count + n});
            visit(body, some);
        });
    }

    Expr acrossRow(Block& block, ReduceKind kind, const Expr& value) override {
        return grids_[0].acrossRow(block, kind, value);
    }

    Expr isAnySeen(Block& block, StorageId seen) override {
        const int waveSize = graph_.machine.waveSize, waves = graph_.workgroupSize / waveSize;
        Expr any = zero(DataType::I32);
        for (int row = 0; row < grids_[0].held(0); ++row)
            any = any | block.load(seen, row);
        for (int mask = 1; mask < waveSize; mask *= 2) {
            const Expr other = graph_.local("in_partner", DataType::I32);
            block.add(op::Shuffle{other, any, mask});
            any = any | other;
        }
        const StorageId byWave = block.declare(
            {.kind = Storage::Kind::Shared, .name = "seen_by_wave", .type = DataType::I32, .size = waves});
        const Expr workitem = graph_.coordinates.variable(graph_.workitem);
        block.add(op::Barrier{});
        block.store(byWave, any, floorDiv(workitem, waveSize)).place.guard = equal(mod(workitem, waveSize), 0);
        block.add(op::Barrier{});
        any = zero(DataType::I32);
        for (int wave = 0; wave < waves; ++wave)
            any = any | block.load(byWave, wave);
        return apply(Op::NotEqual, {any, zero(DataType::I32)});
    }

    std::vector<StorageId> multiplyScores(Block& block, const Span& keys) override {
        std::vector<StorageId> scores;
        for (std::size_t n = 0; n < nest_.scores.size(); ++n) {
            const AttentionNest::Scores& product = nest_.scores[n];
            const StorageId sums = grids_[n].declareSums(block, "scores", nest_.type());
            forEachDepthBlock(block, n, depths_[n], [&](Block& body, const Span& depth) {
                const FactorBlock ofKeys(graph_, product.keys, keys, depth),
                    ofQueries(graph_, product.queries, rows_, depth);
                const SharedStaging staging(graph_, path_, body, product.keys, keys_[n], blockKeys_, depth.most);
                body.add(op::Barrier{});
                stageQueries(body, n, depth.most, [&](Block& once) {
                    const SharedStaging queries(graph_, path_, once, product.queries, queries_[n], height_, depth.most);
                    queries.copy(once, ofQueries);
                });
                staging.copy(body, ofKeys);
                body.add(op::Barrier{});
                body.add(
                    grids_[n].dotOf(sums, queries_[n], keys_[n], rows_.count, keys.count, depth.count, depth.most));
            });
            scores.push_back(grids_[n].inRowOrder(block, sums, 1));
        }
        return scores;
    }

    void storeWeights(Block& block, const Row& row, const Key& first, const std::vector<Expr>& weights) override {
        const Expr lanes = packLanes(weights);
        block.store(weights_.storage, cast(Type(graph_[weights_.storage].type, lanes.type().lanes), lanes),
                    weights_.at(row.index, first.index));
    }

    void multiplyValues(Block& block, const FactorBlock& values) override {
        const SharedStaging staging(graph_, path_, block, values.factor, values_, width_, blockKeys_);
        staging.copy(block, values);
        block.add(op::Barrier{});
        block.add(grids_.back().dotOf(*results_, weights_, values_, rows_.count, columns_.count, values.depth.count,
                                      blockKeys_));
    }

    void forEachResult(Block& block, const ResultVisitor& visit) override {
        const WaveGrid& grid = grids_.back();
        const int lanes = grid.instruction.resultsPerLane();
        grid.forEachVector(block, [&](Block& body, const Expr& offset) {
            visit(body, offset, lanes, [&](Block& in, StorageId state) {
                std::vector<Expr> states;
                for (int lane = 0; lane < lanes; ++lane)
                    states.push_back(in.load(state, grid.rowOfSum(offset + lane)));
                return packLanes(std::move(states));
            });
        });
    }

    void finish(Block& tile) override {
        const WaveGrid& grid = grids_.back();
        const int columns = grid.held(1),
                  lanes = lanesToMove(graph_, path_, nest_.epilogue.bytesAlong(graph_, path_, nest_.columns), columns);
        const StorageId results = results_ ? grid.inRowOrder(tile, *results_, lanes) : StorageId{};
        forEachRow(tile, [&](Block& ofRow, const Row& row) {
            addEpilogues(ofRow, row, grid.firstHeld(1), [&](const ColumnVisitor& visit) {
                repeat(graph_, ofRow, "column", columns / lanes, Kind::Unrolled,
                       [&](Block& vector, const Expr& column) {
                           repeat(graph_, vector, "lane", lanes, Kind::Vectorised, [&](Block& body, const Expr& lane) {
                               visit(body,
                                     vectorPosition(graph_, path_, nest_.columns,
                                                    columns_.first + grid.firstHeld(1) + column * lanes, lane, lanes),
                                     body.load(results, row.slot * columns + column * lanes + lane));
                           });
                       });
            });
        });
    }

    /// For each product of scores, and then for that of the values.
    std::vector<MatrixInstruction> instructions_;
    std::vector<WaveGrid> grids_;
    std::vector<int> depths_;
    std::vector<op::TileView> queries_;
    std::vector<op::TileView> keys_;
    op::TileView weights_;
    op::TileView values_;
};

} // namespace

std::unique_ptr<AttentionTile> attentionForWaves(KernelGraph& graph, Path& path, const AttentionNest& nest) {
    return std::make_unique<WaveAttention>(graph, path, nest);
}
} // namespace tileroll
