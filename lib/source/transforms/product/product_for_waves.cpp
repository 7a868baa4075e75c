// A product's tile for a workgroup of waves: both factors staged in shared storage, a Dot, and the epilogue on
// registers.
#include "transforms/product/product.hpp"
#include "transforms/product/shared_staging.hpp"
#include "transforms/product/wave_grid.hpp"

#include <algorithm>
#include <bit>
#include <fmt/format.h>

namespace tileroll {
namespace {

constexpr int sumBytesPerWorkitem = 128;
constexpr int mostSumsPerWorkitem = 256;
constexpr int blockDepthBytes = 128;
constexpr int longestSide = 1024;
constexpr int mostHalvings = 20;

class WaveProduct {
public:
    WaveProduct(KernelGraph& graph, Path& path, const Product& product)
        : graph_(graph), path_(path), product_(product), sumType_(product.sum.type().element),
          instruction_(
              matrixInstructionFor(graph.machine, product.factors[0].type(), product.factors[1].type(), sumType_)) {
        int shrink = graph.shrink;
        do
            chooseShape(shrink);
        while (!fits() && ++shrink < mostHalvings);
        path.notes.push_back(fmt::format("tiles of {} by {}, {} deep, with {}", grid_->size(0), grid_->size(1), depth_,
                                         instruction_.isLanewise() ? "multiply-adds" : instruction_.function));
    }

    Block build() {
        for (const int side : {0, 1}) {
            const DimensionId axis = product_.factors[side].axis;
            const Expr first = cutIntoTiles(graph_, path_, axis, grid_->size(side));
            spans_[side] = spanOf(first, grid_->size(side), graph_.coordinates[axis].extent, grid_->size(side));
        }
        Block tile(graph_);
        const StorageId sums = grid_->declareSums(tile, "sums", sumType_);
        TiledProduct& parts = path_.product.emplace(TiledProduct{.sums = sums, .zeroing = tile.operations().back()});
        // An instruction adds up its 16-bit products before it rounds, though some then truncate.
        parts.accurateSteps =
            std::max(longestProductChain * (sizeOf(instruction_.factorType) == 2 ? 8 : 1) / depth_, 1);
        const std::array stagings{stagingFor(tile, 0), stagingFor(tile, 1)};
        // The tile before may still be reading either buffer.
        if (buffers() > 1)
            tile.add(op::Barrier{});
        parts.depthLoop =
            addDepthLoop(graph_, tile, product_.factors[0].depth, depth_, [&](Block& body, const Expr& start) {
                const auto blockOf = [&](int side) {
                    return FactorBlock(graph_, product_.factors[side], spans_[side], {start, depth_, depth_});
                };
                const auto staging = [&](int side) {
                    return stagings[side].at(mod(floorDiv(start, depth_), buffers()) * elementsOf(side));
                };
                for (const int side : {0, 1})
                    buffers() > 1 ? staging(side).copy(body, blockOf(side)) : staging(side).fetch(body, blockOf(side));
                parts.fetches = body.operations();
                body.add(op::Barrier{});
                if (buffers() == 1) {
                    for (const int side : {0, 1})
                        staging(side).share(body, blockOf(side));
                    body.add(op::Barrier{});
                }
                parts.multiplication = body.add(grid_->dotOf(sums, staging(0).tile(), staging(1).tile(),
                                                             spans_[0].count, spans_[1].count, depth_, depth_));
            });
        finish(tile, sums);
        return tile;
    }

private:
    using Shape = std::array<int, 3>;

    static int powerOfTwoFor(std::int64_t wanted) {
        return int(std::bit_ceil(std::uint64_t(std::clamp<std::int64_t>(wanted, 1, longestSide))));
    }

    /// Factors that are only copied can go straight to a second buffer while the first is multiplied.
    int buffers() const {
        const auto isCopied = [&](const Factor& factor) {
            return factor.value.asVariable() && factor.contiguousBytes > 0 && factor.type() == instruction_.factorType;
        };
        const bool mayCopy = graph_.machine.copiesAsynchronously && path_.useVectors && path_.mayAssume &&
                             !instruction_.isLanewise() && graph_.schedule.sharedMemory == 0 &&
                             graph_.schedule.tile.empty();
        return mayCopy && std::ranges::all_of(product_.factors, isCopied) ? 2 : 1;
    }

    std::int64_t elementsOf(int side) const {
        return grid_->elementsOf(side, product_.factors[side].alongDepth, depth_);
    }

    bool fits() const {
        return buffers() * (elementsOf(0) + elementsOf(1)) * sizeOf(instruction_.factorType) <
                   (buffers() > 1 ? graph_.machine.mostSharedBytes() : graph_.machine.sharedBytes) &&
               grid_->sumsPerWorkitem() <= mostSumsPerWorkitem;
    }

    /// Rows, columns and depth, for a tile of `area` elements before it is halved `shrink` times.
    Shape shapeOf(std::int64_t area, int shrink) const {
        area = std::max<std::int64_t>(area >> shrink, 1);
        const int columns = powerOfTwoFor(std::int64_t{1} << std::bit_width(std::uint64_t(area)) / 2);
        return {powerOfTwoFor(area / columns), columns,
                powerOfTwoFor(blockDepthBytes / sizeOf(instruction_.factorType) >>
                              (instruction_.isLanewise() + (shrink + 1) / 2))};
    }

    Shape wantedShape(int shrink) const {
        // Without vectors every element in flight takes a register and an address, so the tile stays small.
        const Shape usual =
            shapeOf(graph_.workgroupSize * sumBytesPerWorkitem / sizeOf(sumType_), shrink + !path_.useVectors);
        const std::vector<std::int64_t>& asked = graph_.schedule.tile;
        Shape shape = asked.size() == 1 ? shapeOf(asked[0], shrink) : usual;
        const std::array axes{product_.factors[0].axis, product_.factors[1].axis, product_.factors[0].depth};
        for (std::size_t i = 0; i < shape.size(); ++i) {
            std::int64_t size = asked.size() > 1 && i < asked.size() ? asked[i] >> (shrink + (i > 0)) / 2 : shape[i];
            size = std::min(size, graph_.coordinates[axes[i]].extent.asInteger().value_or(size));
            shape[i] = std::min(powerOfTwoFor(size), path_.useVectors ? longestSide : usual[i]);
        }
        return shape;
    }

    void chooseShape(int shrink) {
        const Shape shape = wantedShape(shrink), least = WaveGrid::leastOf(graph_.machine, instruction_);
        std::array block{std::max(shape[0], least[0]), std::max(shape[1], least[1])}, waves{1, 1};
        for (int left = graph_.workgroupSize / graph_.machine.waveSize; left > 1; left /= 2) {
            const int side = block[0] < block[1] || block[0] == least[0];
            waves[side] *= 2;
            block[side] = std::max(block[side] / 2, least[side]);
        }
        grid_.emplace(graph_, instruction_, block, waves);
        depth_ = std::max(shape[2], least[2]);
    }

    SharedStaging stagingFor(Block& tile, int side) {
        const Factor& factor = product_.factors[side];
        const op::TileView view =
            grid_->declareFactor(tile, side == 0 ? "left" : "right", side, factor.alongDepth, depth_);
        graph_[view.storage].size *= buffers();
        return {graph_, path_, tile, factor, view, grid_->size(side), depth_};
    }

    void finish(Block& tile, StorageId sums) {
        using Kind = op::ForLoop::Kind;
        const Epilogue& epilogue = product_.epilogue;
        const int columns = grid_->held(1),
                  lanes = lanesToMove(graph_, path_, epilogue.bytesAlong(graph_, path_, epilogue.columns), columns);
        const StorageId results = grid_->inRowOrder(tile, sums, lanes);
        repeat(graph_, tile, "row", grid_->held(0), Kind::Unrolled, [&](Block& rowBody, const Expr& row) {
            repeat(graph_, rowBody, "column", columns / lanes, Kind::Unrolled, [&](Block& vector, const Expr& column) {
                repeat(graph_, vector, "lane", lanes, Kind::Vectorised, [&](Block& body, const Expr& lane) {
                    const Expr sum = body.load(results, row * columns + column * lanes + lane);
                    epilogue.add(graph_, body,
                                 positionAlong(graph_, epilogue.rows, spans_[0].first + grid_->firstHeld(0) + row),
                                 vectorPosition(graph_, path_, epilogue.columns,
                                                spans_[1].first + grid_->firstHeld(1) + column * lanes, lane, lanes),
                                 {{product_.sum, sum}});
                });
            });
        });
    }

    KernelGraph& graph_;
    Path& path_;
    const Product& product_;
    DataType sumType_;
    MatrixInstruction instruction_;
    std::optional<WaveGrid> grid_;
    int depth_ = 1;
    std::array<Span, 2> spans_{};
};

} // namespace

Block tileForWaves(KernelGraph& graph, Path& path, const Product& product) {
    return WaveProduct(graph, path, product).build();
}
} // namespace tileroll
