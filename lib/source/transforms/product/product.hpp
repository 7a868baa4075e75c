// A matrix product, taken apart so that a tiling can put it together in another order. Lowering gives
//
//     for batch, i, j
//         for k
//             loads;  sum += left * right
//         epilogue
//
// An axis that only one factor uses is that factor's own, and every other is a batch axis. What remains are three
// pieces of code, each of which can be copied to any position: the left factor at (row, k), the right at (column, k),
// and the epilogue at (row, column). Views and elementwise work come along, since they are edges and expressions.
#pragma once

#include "transforms/block.hpp"

#include <array>

namespace tileroll {

struct Factor {
    Expr value;
    /// All that `value` needs, in order.
    std::vector<OperationId> loads{};
    /// The rows of the left factor, the columns of the right.
    DimensionId axis{};
    /// Which way its memory runs.
    bool alongDepth = true;
    /// Of the elements that lie side by side that way; 0 if none do.
    int contiguousBytes = 0;
};

/// Whether the path is a product with enough rows and columns to gain from tiles of both.
bool isMatrixProduct(const KernelGraph& graph, const Path& path);

class Product {
public:
    /// Makes the batch axes tile numbers. Of the two factors, the right is the one along which the result is stored.
    Product(KernelGraph& graph, Path& path);

    Expr extentOf(DimensionId axis) const { return graph_.coordinates[axis].extent; }
    /// Adds a tile number for an axis, and gives the index at which the tile starts.
    Expr cutIntoTiles(DimensionId axis, const Expr& size);
    DimensionId position(DimensionId axis, const Expr& index) { return positionAlong(graph_, axis, index); }

    /// Copies a factor's loads to `block`. The cloner that it gives has their results.
    Cloner load(Block& block, const Factor& factor, DimensionId own, DimensionId k);
    Cloner clonerAt(const Factor& factor, DimensionId own, DimensionId k);
    /// The factor's value from `cloner` as a `type`, and zero where the index `k` is past the depth.
    Expr valueOf(const Factor& factor, Cloner& cloner, DataType type, const Expr& k) const;
    /// Asks the cache for what `load` would read at these indices, which may be past the end.
    void prefetch(Block& block, const Factor& factor, const Expr& own, const Expr& k);
    void addEpilogue(Block& block, DimensionId row, DimensionId column, const Expr& sum);

    /// Adds the loop over blocks of `size` along the depth. `fill` gets the index at which a block starts.
    OperationId addDepthLoop(Block& block, std::int64_t size, const std::function<void(Block&, const Expr&)>& fill);

    std::array<Factor, 2> factors;
    DimensionId depth{};
    DataType sumType = DataType::F32;
    /// Of the result's elements that lie side by side along the columns; 0 if none do.
    int storedBytes = 0;

private:
    void findDirection(Factor& factor, OperationId nest) const;

    KernelGraph& graph_;
    Path& path_;
    Expr sum_;
    std::vector<OperationId> epilogue_;
};

/// The most roundings that one float sum of a product goes through.
constexpr int longestProductChain = 1024;

/// The positions in `graph.paths` of those that have a tiled product.
std::vector<std::size_t> pathsWithTiledProducts(const KernelGraph& graph);

/// Adds a copy of the zeroing nest, with what `visit` builds for each vector of sums in place of its Store.
void forEachSum(KernelGraph& graph, Block& block, const TiledProduct& product,
                const std::function<void(Block&, const Expr& offset, int lanes)>& visit);
/// Where such a vector lies among those of the whole workgroup, with neighbouring work-items side by side.
Expr offsetInWorkgroup(const KernelGraph& graph, const Expr& offset, int lanes);

} // namespace tileroll
