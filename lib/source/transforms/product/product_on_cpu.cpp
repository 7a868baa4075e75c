// The tile's sums are a block of the stack. For each block of the depth there are two ways to add to them:
//
// - With many rows, the right factor is packed into panels a few vectors wide, which stay in the second-level cache.
//   Six rows of the left at a time then pass over all the panels, with their sums in registers.
// - With few rows, packing would cost more than multiplying. The registers hold a patch of the right factor instead,
//   read once and in the order of memory, and the rows' sums pass over that.
//
// The kernel chooses, so this also serves sizes that only the device knows.
#include "transforms/product/product_tiles.hpp"

#include "transforms/distribute/tile_numbering.hpp"
#include "transforms/tiling/tile_sizes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace tileroll {
namespace {

using Kind = op::ForLoop::Kind;
using Fill = std::function<void(Block&, const Expr&)>;

// With `registers / 8` vectors, these fill three quarters of the registers.
constexpr int linesInRegisters = 6;
constexpr int fewRows = 16;
constexpr int tileRows = 256;
// Fewer would not pay for packing the right factor.
constexpr int fewestTileRows = 48;
constexpr int tileRowBytes = 1024;
constexpr int blockDepth = 256;
constexpr int linesAhead = 8;

int roundUp(std::int64_t n, int multiple) {
    return int((std::max<std::int64_t>(n, 1) + multiple - 1) / multiple * multiple);
}

/// Some rows of the left factor, on the stack.
struct Strip {
    StorageId storage;
    int rowStride;
    int depthStride;

    Expr at(const Expr& row, const Expr& k) const { return row * rowStride + k * depthStride; }
};

class CpuTile {
public:
    CpuTile(KernelGraph& graph, Path& path, Product& product)
        : graph_(graph), path_(path), product_(product), left_(product.factors[0]), right_(product.factors[1]),
          type_(product.sumType),
          lanes_(!graph.willHave(Property::Vectorised) ? 1 : graph.machine.vectorBytes / sizeOf(type_)),
          vectors_(graph.machine.registers / 8) {
        if (graph.schedule.vector)
            lanes_ = std::min(lanes_, graph.schedule.vector);
        chooseShape();
        path.notes.push_back(fmt::format("tiles of {} by {}, {} deep, with {} by {} sums in registers", height_, width_,
                                         depth_, linesInRegisters, panelWidth()));
    }

    Block build() {
        const Expr height = plannedHeight();
        firstRow_ = product_.cutIntoTiles(left_.axis, height);
        firstColumn_ = product_.cutIntoTiles(right_.axis, width_);
        rows_ = min(product_.extentOf(left_.axis) - firstRow_, height);
        columns_ = min(product_.extentOf(right_.axis) - firstColumn_, width_);

        Block tile(graph_);
        sums_ = declare(tile, Storage::Kind::Shared, "sums", height_ * sumsPitch());
        const Expr wholeRows = ceilDiv(rows_, linesInRegisters) * linesInRegisters;
        inSteps(tile, "row", wholeRows, height_, 1, [&](Block& row, const Expr& i) {
            inSteps(row, "column", ceilDiv(columns_, panelWidth()) * panelWidth(), width_, lanes_,
                    [&](Block& body, const Expr& j) { body.store(sums_, zero(Type(type_, lanes_)), sumAt(i, j)); });
        });
        TiledProduct& parts = path_.product.emplace(TiledProduct{.sums = sums_, .zeroing = tile.operations().back()});
        // Each patch, or panel, is added up by itself before it joins the sums.
        parts.accurateSteps = std::max(longestProductChain * std::min(lanes_, linesInRegisters) / depth_, 1);
        parts.depthLoop = product_.addDepthLoop(tile, depth_, [&](Block& body, const Expr& start) {
            firstDepth_ = start;
            depths_ = min(product_.extentOf(product_.depth) - start, depth_);
            multiply(body);
            parts.multiplication = body.operations().front();
        });
        finish(tile);
        return tile;
    }

private:
    int panelWidth() const { return vectors_ * lanes_; }
    /// Whole vectors, and whole sets of lines.
    int grain() const { return std::lcm(linesInRegisters, lanes_); }
    Expr paddedDepths() const { return ceilDiv(depths_, grain()) * grain(); }
    /// An odd number of cache lines, so that rows fall in different sets.
    int sumsPitch() const { return width_ + graph_.machine.cacheLineBytes / sizeOf(type_); }
    Expr sumAt(const Expr& row, const Expr& column) const { return row * sumsPitch() + column; }

    void chooseShape() {
        std::array<std::int64_t, 3> shape{tileRows, tileRowBytes / sizeOf(type_), blockDepth};
        const std::vector<std::int64_t>& asked = graph_.schedule.tile;
        if (asked.size() == 1)
            shape[0] = asked[0] / shape[1];
        else
            std::copy_n(asked.begin(), std::min(asked.size(), shape.size()), shape.begin());
        const std::array axes{left_.axis, right_.axis, product_.depth};
        for (std::size_t i = 0; i < shape.size(); ++i)
            shape[i] = std::min({shape[i], product_.extentOf(axes[i]).asInteger().value_or(shape[i]),
                                 std::int64_t{graph_.machine.sharedBytes}});
        const auto elements = [&] { return (shape[0] + shape[2]) * (shape[1] + 2 * grain()); };
        while (elements() * sizeOf(type_) > graph_.machine.sharedBytes * 3 / 4)
            *std::ranges::max_element(shape) /= 2;
        height_ = roundUp(shape[0], linesInRegisters);
        width_ = roundUp(shape[1], panelWidth());
        depth_ = roundUp(std::min<std::int64_t>(shape[2], longestProductChain), grain());
    }

    /// Less than a whole tile's where the launch would otherwise have fewer tiles than threads.
    Expr plannedHeight() const {
        if (!graph_.schedule.tile.empty() || height_ <= fewestTileRows)
            return height_;
        const Expr rows = atLargestSizes(product_.extentOf(left_.axis));
        Expr tiles = ceilDiv(rows, height_) *
                     atLargestSizes(ceilDiv(product_.extentOf(right_.axis), width_) * tilesOf(graph_, path_));
        if (graph_.sections[path_.section].item)
            tiles = apply(Op::ItemSum, {tiles});
        const Expr parts = max(floorDiv(workgroupLimit(), max(tiles, 1)), 1);
        const Expr share = ceilDiv(min(rows, height_), parts * linesInRegisters) * linesInRegisters;
        return min(max(share, fewestTileRows), height_);
    }

    StorageId declare(Block& block, Storage::Kind kind, std::string name, int size) const {
        return block.declare({.kind = kind, .name = std::move(name), .type = type_, .size = size});
    }

    /// A loop from 0 to before `end`, which is at most `most`.
    op::ForLoop& inSteps(Block& block, std::string name, const Expr& end, int most, int step, const Fill& fill) {
        op::ForLoop& loop = repeat(graph_, block, std::move(name), (most + step - 1) / step, Kind::Serial,
                                   [&](Block& body, const Expr& count) { fill(body, count * step); });
        loop.end = ceilDiv(end, step);
        return loop;
    }

    void overLanes(Block& block, const Fill& fill) { repeat(graph_, block, "lane", lanes_, Kind::Vectorised, fill); }
    Expr everyLane(const Expr& scalar) const { return lanes_ == 1 ? scalar : broadcast(scalar, lanes_); }
    Expr vectorAt(Block& block, StorageId storage, const Expr& offset) {
        return loadLanes(graph_, block, storage, offset, lanes_);
    }

    void addToSums(Block& block, const Expr& value, const Expr& offset) {
        block.store(sums_, vectorAt(block, sums_, offset) + value, offset);
    }

    /// At the index `own` of its axis, and at `k` in this block.
    Expr evaluate(Block& block, const Factor& factor, const Expr& own, const Expr& k) {
        Cloner loaded = product_.load(block, factor, product_.position(factor.axis, own),
                                      product_.position(product_.depth, firstDepth_ + k));
        return product_.valueOf(factor, loaded, type_, firstDepth_ + k);
    }

    Strip declareStrip(Block& block, int rows) const {
        return {declare(block, Storage::Kind::Shared, "left", rows * depth_), left_.alongDepth ? depth_ : 1,
                left_.alongDepth ? 1 : rows};
    }

    /// `count` rows from `first`, as they lie in memory, and zero for a grain past the depth. There is room for `most`.
    void packLeft(Block& block, const Strip& strip, const Expr& first, const Expr& count, int most) {
        const Expr depths = paddedDepths();
        const auto copy = [&](Block& body, const Expr& i, const Expr& k) {
            body.store(strip.storage, evaluate(body, left_, firstRow_ + first + i, k), strip.at(i, k));
        };
        if (left_.alongDepth)
            inSteps(block, "row", count, most, 1, [&](Block& row, const Expr& i) {
                inSteps(row, "depth", depths, depth_, lanes_, [&](Block& vector, const Expr& k) {
                    overLanes(vector, [&](Block& body, const Expr& lane) { copy(body, i, k + lane); });
                });
            });
        else
            inSteps(block, "depth", depths, depth_, 1, [&](Block& line, const Expr& k) {
                inSteps(line, "row", count, most, lanes_, [&](Block& vector, const Expr& i) {
                    overLanes(vector, [&](Block& body, const Expr& lane) { copy(body, i + lane, k); });
                });
            });
    }

    /// The patch that is some lines on from this one.
    void prefetchPatch(Block& block, const Expr& k, const Expr& first, int lines, int vectors) {
        for (int line = 0; right_.contiguousBytes && line < lines; ++line) {
            for (int along = 0; along < vectors * lanes_;
                 along += graph_.machine.cacheLineBytes / right_.contiguousBytes) {
                const Expr ahead = line + std::max(lines, linesAhead);
                product_.prefetch(block, right_, first + (transposes() ? ahead : along),
                                  firstDepth_ + k + (transposes() ? along : ahead));
            }
        }
    }

    /// Gives vectors of the right factor along its columns, `vectors` for each of `lines` depths from `k`.
    std::vector<Expr> readPatch(Block& block, const Expr& k, const Expr& column, int lines, int vectors) {
        const Expr first = firstColumn_ + column;
        prefetchPatch(block, k, first, lines, vectors);
        const StorageId patch = declare(block, Storage::Kind::Register, "patch", lines * vectors * lanes_);
        repeat(graph_, block, "line", lines, Kind::Unrolled, [&](Block& lineBody, const Expr& line) {
            repeat(graph_, lineBody, "vector", vectors, Kind::Unrolled, [&](Block& vectorBody, const Expr& vector) {
                overLanes(vectorBody, [&](Block& body, const Expr& lane) {
                    const Expr along = vector * lanes_ + lane;
                    body.store(patch,
                               transposes() ? evaluate(body, right_, first + line, k + along)
                                            : evaluate(body, right_, first + along, k + line),
                               line * vectors * lanes_ + along);
                });
            });
        });
        std::vector<Expr> read;
        for (int i = 0; i < lines * vectors; ++i)
            read.push_back(vectorAt(block, patch, i * lanes_));
        return transposes() ? columnsOf(read) : read;
    }

    /// Whether the right factor is read in squares, along the depth.
    bool transposes() const { return right_.alongDepth && right_.contiguousBytes > 0; }

    std::vector<Expr> columnsOf(const std::vector<Expr>& square) const {
        std::vector<Expr> columns;
        for (int lane = 0; lane < lanes_; ++lane) {
            std::vector<Expr> column;
            for (const Expr& row : square)
                column.push_back(laneOf(row, lane));
            columns.push_back(packLanes(std::move(column)));
        }
        return columns;
    }

    using PatchVisitor =
        std::function<void(Block&, const Expr& k, const Expr& column, const std::vector<Expr>& patch, int vectors)>;

    /// Walks this block of the right factor in the order of memory.
    void forEachPatch(Block& block, const PatchVisitor& visit) {
        if (transposes()) {
            const Expr wholePanels = ceilDiv(columns_, panelWidth()) * panelWidth();
            inSteps(block, "column", wholePanels, width_, lanes_, [&](Block& columns, const Expr& j) {
                inSteps(columns, "depth", paddedDepths(), depth_, lanes_,
                        [&](Block& body, const Expr& k) { visit(body, k, j, readPatch(body, k, j, lanes_, 1), 1); });
            });
            return;
        }
        inSteps(block, "depth", depths_, depth_, linesInRegisters, [&](Block& depths, const Expr& k) {
            inSteps(depths, "column", columns_, width_, panelWidth(), [&](Block& body, const Expr& j) {
                visit(body, k, j, readPatch(body, k, j, linesInRegisters, vectors_), vectors_);
            });
        });
    }

    /// Both ways share one walk through the right factor, which is most of the code.
    void multiply(Block& block) {
        const Expr isFew = right_.contiguousBytes ? lessEqual(rows_, fewRows) : boolean(false);
        const auto when = [&](Block& parent, const Expr& condition, const std::function<void(Block&)>& fill) {
            if (condition.isFalse())
                return;
            Block body(graph_);
            fill(body);
            parent.add(op::Conditional{condition}, body);
        };
        const Strip few = isFew.isFalse() ? Strip{} : declareStrip(block, fewRows);
        const StorageId right =
            isFew.isTrue() ? StorageId{} : declare(block, Storage::Kind::Shared, "right", depth_ * width_);
        when(block, isFew, [&](Block& body) { packLeft(body, few, 0, rows_, fewRows); });
        forEachPatch(block, [&](Block& visit, auto& k, auto& j, auto& patch, int vectors) {
            when(visit, isFew, [&](Block& body) { multiplyFewRows(body, few, k, j, patch, vectors); });
            when(visit, logicalNot(isFew), [&](Block& body) {
                for (int i = 0; i < int(patch.size()); ++i)
                    body.store(right, patch[i], packedAt(k + i / vectors, j + i % vectors * lanes_));
            });
        });
        when(block, logicalNot(isFew), [&](Block& body) { multiplyPacked(body, right); });
    }

    void multiplyFewRows(Block& body, const Strip& left, const Expr& k, const Expr& j, const std::vector<Expr>& patch,
                         int vectors) {
        const int count = int(patch.size());
        const StorageId right = declare(body, Storage::Kind::Register, "right", count * lanes_);
        for (int i = 0; i < count; ++i)
            body.store(right, patch[i], i * lanes_);
        inSteps(body, "row", rows_, fewRows, 1, [&](Block& row, const Expr& i) {
            std::vector<Expr> sums(vectors);
            for (int line = 0; line < count / vectors; ++line) {
                const Expr a = everyLane(row.load(left.storage, left.at(i, k + line)));
                for (int v = 0; v < vectors; ++v) {
                    const Expr b = vectorAt(row, right, (line * vectors + v) * lanes_);
                    const Expr next = graph_.local("sum", b.type());
                    row.add(op::Assign{next, sums[v] ? multiplyAdd(a, b, sums[v]) : a * b});
                    sums[v] = next;
                }
            }
            for (int v = 0; v < vectors; ++v)
                addToSums(row, sums[v], sumAt(i, j + v * lanes_));
        });
    }

    Expr packedAt(const Expr& k, const Expr& column) const {
        return (floorDiv(column, panelWidth()) * depth_ + k) * panelWidth() + mod(column, panelWidth());
    }

    void multiplyPacked(Block& block, StorageId right) {
        const int stripRows = left_.alongDepth ? linesInRegisters : grain();
        inSteps(block, "strip", rows_, height_, stripRows, [&](Block& strip, const Expr& first) {
            const Strip left = declareStrip(strip, stripRows);
            packLeft(strip, left, first, stripRows, stripRows);
            const Expr rows = left_.alongDepth ? stripRows : min(rows_ - first, stripRows);
            inSteps(strip, "row", rows, stripRows, linesInRegisters, [&](Block& row, const Expr& i) {
                inSteps(row, "panel", columns_, width_, panelWidth(),
                        [&](Block& body, const Expr& j) { multiplyPanel(body, left, right, first, i, j); });
            });
        });
    }

    /// The next rows, a cache line of each per panel.
    void prefetchLeft(Block& block, const Expr& row, const Expr& column) {
        for (int line = 0; left_.alongDepth && left_.contiguousBytes && line < linesInRegisters; ++line)
            product_.prefetch(block, left_, firstRow_ + row + linesInRegisters + line, firstDepth_ + column);
    }

    /// The cache line with this number in the next block, if it has that many.
    void prefetchRight(Block& block, const Expr& number) {
        if (!right_.contiguousBytes)
            return;
        const int perCacheLine = graph_.machine.cacheLineBytes / right_.contiguousBytes;
        const int cacheLines = roundUp(transposes() ? depth_ : width_, perCacheLine) / perCacheLine;
        const Expr line = floorDiv(number, cacheLines);
        const Expr along = mod(number, cacheLines) * perCacheLine;
        Block next(graph_);
        product_.prefetch(next, right_, firstColumn_ + (transposes() ? line : along),
                          firstDepth_ + depth_ + (transposes() ? along : line));
        block.add(op::Conditional{less(line, transposes() ? width_ : depth_)}, next);
    }

    void addOuterProduct(Block& block, StorageId sums, const Strip& left, StorageId right,
                         const std::array<Expr, 3>& at) {
        const auto& [row, column, k] = at;
        std::vector<Expr> b;
        for (int v = 0; v < vectors_; ++v)
            b.push_back(vectorAt(block, right, packedAt(k, column + v * lanes_)));
        for (int line = 0; line < linesInRegisters; ++line) {
            const Expr a = everyLane(block.load(left.storage, left.at(row + line, k)));
            for (int v = 0; v < vectors_; ++v) {
                const int offset = (line * vectors_ + v) * lanes_;
                block.store(sums, multiplyAdd(a, b[v], vectorAt(block, sums, offset)), offset);
            }
        }
    }

    /// For the rows from `row` of the strip that starts at `first`.
    void multiplyPanel(Block& block, const Strip& left, StorageId right, const Expr& first, const Expr& row,
                       const Expr& column) {
        const int count = linesInRegisters * vectors_;
        const auto onStack = [&](int i) { return sumAt(first + row + i / vectors_, column + i % vectors_ * lanes_); };
        const StorageId sums = declare(block, Storage::Kind::Register, "panel_sums", count * lanes_);
        for (int i = 0; i < count; ++i)
            block.store(sums, zero(Type(type_, lanes_)), i * lanes_);
        prefetchLeft(block, first + row, column);
        const Expr panelsDone =
            floorDiv(first + row, linesInRegisters) * (width_ / panelWidth()) + floorDiv(column, panelWidth());
        inSteps(block, "depth", depths_, depth_, linesInRegisters, [&](Block& steps, const Expr& firstStep) {
            prefetchRight(steps, floorDiv(panelsDone * depth_ + firstStep, linesInRegisters));
            // Enough multiply-adds to hide a loop's overhead: more would only take longer to compile.
            const int unrolled = vectors_ > 2 ? 2 : linesInRegisters;
            inSteps(steps, "steps", linesInRegisters, linesInRegisters, unrolled, [&](Block& some, const Expr& next) {
                repeat(graph_, some, "step", unrolled, Kind::Unrolled, [&](Block& body, const Expr& step) {
                    addOuterProduct(body, sums, left, right, {row, column, firstStep + next + step});
                });
            });
        });
        for (int i = 0; i < count; ++i)
            addToSums(block, vectorAt(block, sums, i * lanes_), onStack(i));
    }

    void finish(Block& tile) {
        inSteps(tile, "row", rows_, height_, 1, [&](Block& row, const Expr& i) {
            inSteps(row, "column", columns_, width_, lanes_, [&](Block& vector, const Expr& j) {
                overLanes(vector, [&](Block& body, const Expr& lane) {
                    const Expr sum = body.load(sums_, sumAt(i, j + lane));
                    product_.addEpilogue(body, product_.position(left_.axis, firstRow_ + i),
                                         product_.position(right_.axis, firstColumn_ + j + lane), sum);
                });
            });
        });
    }

    KernelGraph& graph_;
    Path& path_;
    Product& product_;
    const Factor& left_;
    const Factor& right_;
    DataType type_;
    int lanes_;
    /// Across a panel.
    int vectors_;
    // Of a whole tile and a whole block of the depth.
    int height_ = 0;
    int width_ = 0;
    int depth_ = 0;
    // Where the current ones start, and how much of them there is.
    Expr firstRow_;
    Expr firstColumn_;
    Expr firstDepth_;
    Expr rows_;
    Expr columns_;
    Expr depths_;
    StorageId sums_{};
};

} // namespace

Block tileOnCpu(KernelGraph& graph, Path& path, Product& product) {
    return CpuTile(graph, path, product).build();
}

} // namespace tileroll
