// A product's tile for one thread. Its sums are a block of the stack. The kernel chooses between staging and streaming
// the right factor, so this also serves sizes that only the device knows.
#include "transforms/distribute/tile_numbering.hpp"
#include "transforms/product/product.hpp"
#include "transforms/product/vector_tiles.hpp"

#include <algorithm>
#include <climits>
#include <fmt/format.h>
#include <numeric>

namespace tileroll {
namespace {

constexpr int tileRows = 256;
// Fewer would not pay for staging the right factor.
constexpr int fewestTileRows = 48;
constexpr int tileRowBytes = 1024;
constexpr int blockWords = 256;
// A streamed factor is read in runs this many times as long.
constexpr int longerRuns = 16;
constexpr int longestClass = 32;

class VectorProduct {
public:
    VectorProduct(KernelGraph& graph, Path& path, Product product)
        : graph_(graph), path_(path), product_(withShortSideLeft(graph, std::move(product))),
          left_(product_.factors[0]), right_(product_.factors[1]),
          tiles_(graph, {graph, left_.type(), right_.type(), product_.sum.type().element}), unit_(tiles_.unit) {
        tiles_.streamsLargeFactors = !isShallow();
        chooseShape();
        path.notes.push_back(fmt::format("tiles of {} by {}, {} deep, with {} by {} sums in registers", height_, width_,
                                         depth_, block_[0], block_[1]));
        // Of the numbers of rows, only 1 gains from code of its own.
        path.runs = {extentOf(right_.axis), extentOf(left_.axis) * (right_.alongDepth ? longestClass : 1 << 20),
                     extentOf(left_.depth)};
        path.hasSmallTiles = isShallow() || (width_ <= longestClass && height_ <= 2 * longestClass);
    }

    Block build() {
        const Expr height = plannedHeight(), width = select(isFew_, plannedFewWidth(), width_);
        rows_ = spanOf(cutIntoTiles(graph_, path_, left_.axis, height), height, extentOf(left_.axis), height_);
        columns_ = spanOf(cutIntoTiles(graph_, path_, right_.axis, width), width, extentOf(right_.axis),
                          std::max(width_, fewWidth_));
        pitch_ = select(isFew_, tiles_.pitchFor(fewWidth_), tiles_.pitchFor(width_));
        Block tile(graph_);
        sums_ = tile.declare({.kind = Storage::Kind::Shared,
                              .name = "sums",
                              .type = unit_.sum,
                              .size = std::max(height_ * tiles_.pitchFor(width_),
                                               roundUp(fewRows_, block_[0]) * tiles_.pitchFor(fewWidth_))});
        const Expr staged = isOneBlock() ? 0 : ceilDiv(rows_.count, block_[0]) * block_[0];
        inSteps(graph_, tile, "row", select(isFew_, rows_.count, staged), height_, 1, [&](Block& row, const Expr& i) {
            inSteps(graph_, row, "column", ceilDiv(columns_.count, block_[1]) * block_[1], columns_.most, unit_.lanes,
                    [&](Block& body, const Expr& j) {
                        body.store(sums_, zero(Type(unit_.sum, unit_.lanes)), i * pitch_ + j);
                    });
        });
        TiledProduct& parts = path_.product.emplace(TiledProduct{.sums = sums_, .zeroing = tile.operations().back()});
        // Four lines of a streamed factor are the fewest that are added up by themselves before they join the sums.
        parts.accurateSteps = std::max(longestProductChain * 4 * unit_.group / depth_, 1);
        // Outside the select, the common factor shows that a block starts where a group of packed weights does.
        const int common = std::gcd(fewDepth_, depth_);
        parts.depthLoop =
            addDepthLoop(graph_, tile, left_.depth, common * select(isFew_, fewDepth_ / common, depth_ / common),
                         [&](Block& body, const Expr& start) {
                             when(graph_, body, isFew_, [&](Block& few) { streamRight(few, start); });
                             when(graph_, body, logicalNot(isFew_), [&](Block& many) { stageRight(many, start); });
                             parts.multiplication = body.operations().front();
                         });
        finish(tile);
        return tile;
    }

private:
    static std::int64_t mostOf(const KernelGraph& graph, DimensionId axis) {
        return rangeOf(graph.coordinates[axis].extent).highest.value_or(INT_MAX);
    }

    /// A few columns would leave most lanes idle.
    static Product withShortSideLeft(const KernelGraph& graph, Product product) {
        const std::int64_t columns = mostOf(graph, product.factors[1].axis);
        if (columns <= 4 && columns < mostOf(graph, product.factors[0].axis))
            product.swapSides();
        return product;
    }

    Expr extentOf(DimensionId axis) const { return graph_.coordinates[axis].extent; }

    bool isShallow() const { return mostOf(graph_, left_.depth) <= longestClass; }

    /// Whether the depth is exactly one block, which can then overwrite the sums instead of adding to zeros.
    bool isOneBlock() const {
        return !graph_.schedule.streamK && mostOf(graph_, left_.depth) <= depth_ &&
               less(0, extentOf(left_.depth)).isTrue();
    }

    void chooseShape() {
        std::array<std::int64_t, 3> shape{tileRows, tileRowBytes / sizeOf(unit_.sum), blockWords * unit_.group};
        // With little depth the time goes into moving the sums, which should then stay in a near cache.
        if (isShallow() && mostOf(graph_, right_.axis) > longestClass)
            shape[0] = fewestTileRows;
        const std::vector<std::int64_t>& asked = graph_.schedule.tile;
        if (asked.size() == 1)
            shape[0] = asked[0] / shape[1];
        else
            std::copy_n(asked.begin(), std::min(asked.size(), shape.size()), shape.begin());
        const std::array most{mostOf(graph_, left_.axis), mostOf(graph_, right_.axis), mostOf(graph_, left_.depth)};
        for (std::size_t i = 0; i < shape.size(); ++i)
            shape[i] = std::min({shape[i], most[i], std::int64_t{graph_.machine.sharedBytes}});
        constexpr int margin = 96;
        while ((shape[0] + shape[2] / unit_.group) * (shape[1] + margin) * sizeOf(unit_.sum) >
               graph_.machine.sharedBytes * 3 / 4)
            *std::ranges::max_element(shape) /= 2;
        block_ = unit_.blockFor(shape[1]);
        height_ = roundUp(shape[0], block_[0]);
        fewWidth_ = width_ = roundUp(shape[1], block_[1]);
        fewDepth_ = depth_ = roundUp(std::min<std::int64_t>(shape[2], longestProductChain), tiles_.depthGrain(right_));
        fewRows_ = int(std::min<std::int64_t>({VectorTiles::fewRowsFor(right_), height_, most[0]}));
        isFew_ = fewRows_ > 0 ? lessEqual(extentOf(left_.axis), fewRows_) : boolean(false);
        // The plan must be able to count the tiles.
        if (!asked.empty() || isFew_.isFalse() || isFew_.time() > Time::Plan)
            return;
        if (right_.alongDepth)
            fewDepth_ = roundUp(std::min<std::int64_t>(2 * depth_ * longerRuns, most[2]), tiles_.depthGrain(right_));
        fewWidth_ =
            roundUp(std::min<std::int64_t>(width_ * longerRuns / (right_.alongDepth ? 4 : 1), most[1]), block_[1]);
    }

    /// How many parts to cut each of `tiles` into, so that every thread has one.
    Expr partsOfEach(Expr tiles) const {
        tiles = atLargestSizes(tiles * tilesOf(graph_, path_));
        return max(floorDiv(workgroupLimit(),
                            max(graph_.sections[path_.section].item ? apply(Op::ItemSum, {tiles}) : tiles, 1)),
                   1);
    }

    Expr plannedHeight() const {

        if (!graph_.schedule.tile.empty() || height_ <= fewestTileRows)
            return height_;
        const Expr rows = atLargestSizes(extentOf(left_.axis));
        const Expr parts = partsOfEach(ceilDiv(rows, height_) * ceilDiv(extentOf(right_.axis), width_));
        const Expr share = ceilDiv(min(rows, height_), parts * block_[0]) * block_[0];
        return min(max(share, fewestTileRows), height_);
    }

    /// Equal tiles, and as many as the threads or a multiple of that.
    Expr plannedFewWidth() const {
        if (!graph_.schedule.tile.empty() || isFew_.time() > Time::Plan || fewWidth_ == block_[1])
            return fewWidth_;
        const Expr columns = atLargestSizes(extentOf(right_.axis)), tiles = max(ceilDiv(columns, fewWidth_), 1);
        const Expr parts = partsOfEach(tiles);
        return min(max(ceilDiv(columns, tiles * parts * block_[1]), 1) * block_[1], fewWidth_);
    }

    op::TileView sumsOf(int width) const { return {sums_, {{{tiles_.pitchFor(width)}, {1}}}}; }

    void streamRight(Block& block, const Expr& start) {
        const Span depth = spanOf(start, fewDepth_, extentOf(left_.depth), fewDepth_);
        const Span rows{rows_.first, rows_.count, fewRows_};
        const op::TileView few = tiles_.declareLines(block, "left", fewRows_, fewDepth_);
        tiles_.stage(block, {graph_, left_, rows, depth}, few, &right_);
        tiles_.stream(block, sumsOf(fewWidth_), few, rows,
                      {graph_, right_, {columns_.first, columns_.count, fewWidth_}, depth});
    }

    void stageRight(Block& block, const Expr& start) {
        const auto depthFrom = [&](const Expr& first) { return spanOf(first, depth_, extentOf(left_.depth), depth_); };
        const Span columns{columns_.first, columns_.count, width_};
        const op::TileView panels = tiles_.declarePanels(block, "right", width_, depth_, block_[1]);
        tiles_.stagePanels(block, {graph_, right_, columns, depthFrom(start)}, panels);
        const FactorBlock next(graph_, right_, columns, depthFrom(start + depth_));
        tiles_.multiplyPanels(block, sumsOf(width_), {graph_, left_, rows_, depthFrom(start)}, panels, columns,
                              boolean(!isOneBlock()), isOneBlock() ? nullptr : &next);
    }

    void finish(Block& tile) {
        inSteps(graph_, tile, "row", rows_.count, height_, 1, [&](Block& row, const Expr& i) {
            inSteps(
                graph_, row, "column", columns_.count, columns_.most, unit_.lanes, [&](Block& vector, const Expr& j) {
                    repeat(graph_, vector, "lane", unit_.lanes, op::ForLoop::Kind::Vectorised,
                           [&](Block& body, const Expr& lane) {
                               const Expr sum = body.load(sums_, i * pitch_ + j + lane);
                               product_.epilogue.add(graph_, body, positionAlong(graph_, left_.axis, rows_.first + i),
                                                     positionAlong(graph_, right_.axis, columns_.first + j + lane),
                                                     {{product_.sum, sum}});
                           });
                });
        });
    }

    KernelGraph& graph_;
    Path& path_;
    Product product_;
    const Factor& left_;
    const Factor& right_;
    VectorTiles tiles_;
    const VectorUnit& unit_;
    std::array<int, 2> block_{};
    // Of a whole tile and a whole block of the depth, with many rows and with few.
    int height_ = 0;
    int width_ = 0;
    int depth_ = 0;
    int fewRows_ = 0;
    int fewWidth_ = 0;
    int fewDepth_ = 0;
    Expr isFew_;
    Span rows_;
    Span columns_;
    StorageId sums_{};
    Expr pitch_;
};

} // namespace

Block tileForVectors(KernelGraph& graph, Path& path, Product product) {
    return VectorProduct(graph, path, std::move(product)).build();
}
} // namespace tileroll
