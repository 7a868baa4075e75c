// A matrix product, taken apart so that a tiling can put it together in another order. Lowering gives
//
//     for batch, i, j
//         for k
//             loads;  sum += left * right
//         epilogue
//
// An axis that only one factor uses is that factor's own, and every other is a batch axis.
#pragma once

#include "transforms/product/factor.hpp"

#include <array>

namespace tileroll {
/// Whether the path is a product with enough results to gain from tiles of rows and columns.
bool isMatrixProduct(const KernelGraph& graph, const Path& path);

/// What follows a product, at any (row, column).
struct Epilogue {
    std::vector<OperationId> operations{};
    DimensionId rows{};
    DimensionId columns{};

    /// `results` gives the values of the folds.
    void add(KernelGraph& graph, Block& block, DimensionId row, DimensionId column, const Substitution& results) const;
    /// Of the stored elements that lie side by side along an axis; 0 if none do.
    int bytesAlong(const KernelGraph& graph, const Path& path, DimensionId axis) const;
};

struct Product {
    /// Makes the batch axes tile numbers. Of the two factors, the right is the one along which the result is stored.
    Product(KernelGraph& graph, Path& path);

    void swapSides();

    std::array<Factor, 2> factors;
    Epilogue epilogue;
    Expr sum;
};

/// Each builds the work for one tile, adds the tile numbers for its rows and columns, and tells the path its parts.
Block tileForWaves(KernelGraph& graph, Path& path, const Product& product);
Block tileForVectors(KernelGraph& graph, Path& path, Product product);

/// Adds the loop over blocks of `size` along the depth. `fill` gets the index at which a block starts.
OperationId addDepthLoop(KernelGraph& graph, Block& block, DimensionId depth, const Expr& size, const Fill& fill);

/// The most roundings that one float sum of a product goes through.
constexpr int longestProductChain = 1024;

/// The positions in `graph.paths` of those that have a tiled product.
std::vector<std::size_t> pathsWithTiledProducts(const KernelGraph& graph);
/// Whether any path has one, or attention.
bool multipliesTiles(const KernelGraph& graph);

using SumVisitor = std::function<void(Block&, const Expr& offset, int lanes)>;

/// Adds a copy of the zeroing nest, with what `visit` builds for each vector of sums in place of its Store.
void forEachSum(KernelGraph& graph, Block& block, const TiledProduct& product, const SumVisitor& visit);

/// Where such a vector lies among those of the whole workgroup, with neighbouring work-items side by side.
Expr offsetInWorkgroup(const KernelGraph& graph, const Expr& offset, int lanes);

/// What another workgroup stored before it took a ticket.
Expr loadFromOthers(KernelGraph& graph, Block& block, StorageId storage, const Expr& offset, int lanes);
} // namespace tileroll
