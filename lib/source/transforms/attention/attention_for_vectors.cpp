// Attention for one thread. The scores lie with a query in each lane, so that nothing is ever folded across lanes and
// only the queries are transposed, once for a tile. With few queries, the keys and the values are streamed from memory.
#include "transforms/attention/attention_tile.hpp"
#include "transforms/product/vector_tiles.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace tileroll {
namespace {

constexpr int tileQueries = 96;
constexpr int keysPerBlock = 192;
constexpr int headBytesPerBlock = 1024;
// The scores are computed again for each tile of columns, so those are wide.
constexpr int resultRowBytes = 4096;
constexpr int valueRowBytes = 1024;

class VectorAttention : public AttentionTile {
public:
    VectorAttention(KernelGraph& graph, Path& path, const AttentionNest& nest)
        : AttentionTile(graph, path, nest),
          ofValues_(graph, {graph, nest.values ? nest.values->weightType : nest.type(),
                            nest.values ? nest.values->factor.type() : nest.type(), nest.type()}),
          lanes_(ofValues_.unit.lanes) {
        for (const AttentionNest::Scores& scores : nest.scores)
            ofScores_.emplace_back(graph, VectorUnit(graph, scores.queries.type(), scores.keys.type(), nest.type()));
        const std::vector<std::int64_t>& asked = graph.schedule.tile;
        const int bytes = sizeOf(nest.type()), products = int(nest.scores.size());
        const auto sized = [&](std::size_t axis, int usual, DimensionId along) {
            return std::min<std::int64_t>({axis < asked.size() ? asked[axis] : usual, usual, mostOf(along)});
        };
        height_ = int(std::max<std::int64_t>(sized(0, tileQueries * 4 / bytes, nest.rows), 1));
        width_ = roundUp(std::min<std::int64_t>(resultRowBytes / bytes / (products * products), mostOf(nest.columns)),
                         ofValues_.unit.blockFor(mostOf(nest.columns))[1]);
        blockKeys_ = roundUp(sized(1, keysPerBlock * 4 / bytes, nest.keys), keyStep);
        panel_ = ofValues_.unit.blockFor(height_)[1];
        pitch_ = ofValues_.pitchFor(roundUp(roundUp(height_, widestBlock), panel_));
        path.runs = {extentOf(nest.rows) * 8};
        path.notes.push_back(fmt::format("tiles of {} queries, with {} keys at a time", height_, blockKeys_));
    }

private:
    // Blocks of keys are a multiple of what any way of multiplying takes at once.
    static constexpr int keyStep = 48;
    static constexpr int widestBlock = 12;

    int headBlock(std::size_t product) const {
        const VectorTiles& tiles = ofScores_[product];
        const Factor& keys = nest_.scores[product].keys;
        return roundUp(std::min<std::int64_t>(headBytesPerBlock / sizeOf(tiles.unit.factor), mostOf(keys.depth)),
                       tiles.depthGrain(keys));
    }

    /// The rows for which a factor is streamed, and whether this tile has no more.
    std::pair<Span, Expr> fewFor(int most) const {
        const Span few{rows_.first, rows_.count, std::min(most, height_)};
        return {few, most == 0 ? boolean(false) : height_ <= most ? boolean(true) : lessEqual(rows_.count, most)};
    }

    StorageId declare(Block& block, std::string name, DataType type, std::int64_t size) const {
        return block.declare({.kind = Storage::Kind::Shared, .name = std::move(name), .type = type, .size = size});
    }

    void declareTiles(Block& tile) override {
        for (std::size_t n = 0; n < ofScores_.size(); ++n) {
            scores_.push_back(declare(tile, "scores", nest_.type(), blockKeys_ * pitch_));
            const Factor& keys = nest_.scores[n].keys;
            const auto [few, isFew] = fewFor(keys.alongDepth ? VectorTiles::fewRowsFor(keys) : 0);
            fewQueries_.push_back(isFew.isFalse()
                                      ? op::TileView{}
                                      : ofScores_[n].declareLines(tile, "few_queries", few.most, headBlock(n)));
            queries_.push_back(isFew.isTrue()
                                   ? op::TileView{}
                                   : ofScores_[n].declarePanels(tile, "queries", height_, headBlock(n), panel_));
            // Streaming leaves the other lanes as they are, and what the stack held could be slow to compute with.
            when(graph_, tile, isFew, [&](Block& body) {
                inSteps(graph_, body, "key", blockKeys_, blockKeys_, 1, [&](Block& line, const Expr& j) {
                    for (int i = 0; i < std::min(VectorTiles::fewRowsFor(keys), height_); i += lanes_)
                        line.store(scores_[n], zero(Type(nest_.type(), lanes_)), j * pitch_ + i);
                });
            });
        }
        if (!nest_.values)
            return;
        weights_ = {declare(tile, "weights", ofValues_.unit.wordType(), blockKeys_ / ofValues_.unit.group * pitch_),
                    {{{1}, {pitch_}}}};
        results_ = declare(tile, "results", nest_.type(), roundUp(height_, widestBlock) * ofValues_.pitchFor(width_));
    }

    Storage storageFor(std::string name, DataType type, bool ofKeys) const override {
        return {.kind = Storage::Kind::Shared,
                .name = std::move(name),
                .type = type,
                .size = ofKeys ? blockKeys_ : roundUp(height_, lanes_)};
    }

    void forEachRow(Block& block, const RowVisitor& visit) override {
        inSteps(graph_, block, "queries", rows_.count, height_, lanes_, [&](Block& vector, const Expr& i) {
            repeat(graph_, vector, "lane", lanes_, op::ForLoop::Kind::Vectorised,
                   [&](Block& body, const Expr& lane) { visit(body, {i + lane, i + lane}); });
        });
    }

    void forEachKeys(Block& block, const Row& row, const Span& keys, const KeysVisitor& visit) override {
        // Streamed values are taken four words at a time.
        const int padding = 4 * ofValues_.unit.group;
        inSteps(graph_, block, "key", ceilDiv(keys.count, padding) * padding, blockKeys_, 2,
                [&](Block& body, const Expr& j) {
                    visit(body, {{j, j * pitch_ + row.index, j}, {j + 1, (j + 1) * pitch_ + row.index, j + 1}});
                });
    }

    Expr acrossRow(Block& /*block*/, ReduceKind /*kind*/, const Expr& value) override { return value; }

    Expr isAnySeen(Block& block, StorageId seen) override {
        const StorageId any = block.declare("any_row", zero(DataType::I32));
        inSteps(graph_, block, "row", rows_.count, height_, 1,
                [&](Block& body, const Expr& i) { body.store(any, body.load(any) | body.load(seen, i)); });
        return apply(Op::NotEqual, {block.load(any), zero(DataType::I32)});
    }

    std::vector<StorageId> multiplyScores(Block& block, const Span& keys) override {
        for (std::size_t n = 0; n < ofScores_.size(); ++n) {
            const AttentionNest::Scores& product = nest_.scores[n];
            VectorTiles& tiles = ofScores_[n];
            const std::pair<Span, Expr> few =
                fewFor(product.keys.alongDepth ? VectorTiles::fewRowsFor(product.keys) : 0);
            forEachDepthBlock(block, n, headBlock(n), [&](Block& body, const Span& depth) {
                const FactorBlock ofKeys(graph_, product.keys, keys, depth);
                const Expr adds = less(0, depth.first);
                when(graph_, body, few.second, [&](Block& streams) {
                    stageQueries(streams, n, depth.most, [&](Block& once) {
                        tiles.stage(once, {graph_, product.queries, few.first, depth}, fewQueries_[n], &product.keys);
                    });
                    tiles.stream(streams, {scores_[n], {{{1}, {pitch_}}}}, fewQueries_[n], few.first, ofKeys, adds);
                });
                when(graph_, body, logicalNot(few.second), [&](Block& stages) {
                    stageQueries(stages, n, depth.most, [&](Block& once) {
                        tiles.stagePanels(once, {graph_, product.queries, rows_, depth}, queries_[n]);
                    });
                    tiles.multiplyPanels(stages, {scores_[n], {{{pitch_}, {1}}}}, ofKeys, queries_[n], rows_, adds);
                });
            });
        }
        return scores_;
    }

    void storeWeights(Block& block, const Row& row, const Key& first, const std::vector<Expr>& weights) override {
        const VectorUnit& unit = ofValues_.unit;
        for (int n = 0; n < std::ssize(weights); n += unit.group)
            block.store(weights_.storage, unit.wordsFrom({weights.begin() + n, weights.begin() + n + unit.group}),
                        weights_.at(row.index, floorDiv(first.index + n, unit.group)));
    }

    void multiplyValues(Block& block, const FactorBlock& values) override {
        const op::TileView results{*results_, {{{ofValues_.pitchFor(width_)}, {1}}}};
        const std::pair<Span, Expr> few = fewFor(values.factor.alongDepth ? 0 : VectorTiles::fewRowsFor(values.factor));
        when(graph_, block, few.second,
             [&](Block& body) { ofValues_.stream(body, results, weights_, few.first, values); });
        const int step = std::min(valueRowBytes / sizeOf(nest_.type()), width_);
        when(graph_, block, logicalNot(few.second), [&](Block& many) {
            inSteps(graph_, many, "columns", columns_.count, width_, step, [&](Block& body, const Expr& e) {
                const Span columns{columns_.first + e, min(columns_.count - e, step), step};
                const op::TileView panels =
                    ofValues_.declarePanels(body, "values", step, blockKeys_, ofValues_.unit.blockFor(width_)[1]);
                ofValues_.stagePanels(body, values.withOwn(columns), panels);
                body.add(ofValues_.dotOf({results.storage, results.axes, e}, weights_, panels, rows_, columns,
                                         values.depth));
            });
        });
    }

    void forEachResult(Block& block, const ResultVisitor& visit) override {
        inSteps(graph_, block, "row", rows_.count, height_, 1, [&](Block& row, const Expr& i) {
            inSteps(graph_, row, "column", columns_.count, width_, lanes_, [&](Block& body, const Expr& e) {
                visit(body, i * ofValues_.pitchFor(width_) + e, lanes_,
                      [&](Block& in, StorageId state) { return inEveryLane(in.load(state, i), lanes_); });
            });
        });
    }

    void finish(Block& tile) override {
        inSteps(graph_, tile, "row", rows_.count, height_, 1, [&](Block& row, const Expr& i) {
            addEpilogues(row, {i, i}, 0, [&](const ColumnVisitor& visit) {
                inSteps(graph_, row, "column", columns_.count, width_, lanes_, [&](Block& vector, const Expr& e) {
                    repeat(graph_, vector, "lane", lanes_, op::ForLoop::Kind::Vectorised,
                           [&](Block& body, const Expr& lane) {
                               visit(body, positionAlong(graph_, nest_.columns, columns_.first + e + lane),
                                     body.load(*results_, i * ofValues_.pitchFor(width_) + e + lane));
                           });
                });
            });
        });
    }

    std::vector<VectorTiles> ofScores_;
    VectorTiles ofValues_;
    int lanes_;
    /// The width of the queries' panels, and the distance from one key's scores to the next's.
    int panel_ = 1;
    int pitch_ = 1;
    std::vector<StorageId> scores_;
    std::vector<op::TileView> queries_;
    std::vector<op::TileView> fewQueries_;
    op::TileView weights_;
};

} // namespace

std::unique_ptr<AttentionTile> attentionForVectors(KernelGraph& graph, Path& path, const AttentionNest& nest) {
    return std::make_unique<VectorAttention>(graph, path, nest);
}
} // namespace tileroll
