// Only whole cache lines can be stored past the cache, and the rows of an odd-sized output start anywhere in one. So
// each row of a transposing tile is moved along to its next line, and the tile reads one line more to cover that:
//
//     row 0   |h|--- tile 0 ---|--- tile 1 ---|..
//     row 1   |-h-|--- tile 0 ---|--- tile 1 ---|..        the heads, h, are stored by the first tile
#pragma once

#include "transforms/tiling/staging_cut.hpp"

namespace tileroll {

struct Skew {
    /// The store that is aligned, and the elements in one of its lines.
    OperationId store;
    int boundary;
    /// Plan time.
    Expr streams;
    Expr moves;
    /// How far the present row moves.
    Expr head;
};

/// `stored` is the loop along the stores, in a tile that is not yet cut.
std::optional<Skew> findSkew(const KernelGraph& graph, const Path& path, OperationId stored, const StagingCut& cut);

/// A copy of the nest, whose loop along the stores runs on into the next tile.
OperationId widenedCopy(KernelGraph& graph, Cloner& cloner, OperationId loaded, OperationId stored, const Skew& skew);

/// Replaces the nest that drains the tile by one whose rows are moved, and one for their heads. Both are vectorised.
void storeSkewed(KernelGraph& graph, Path& path, OperationId loaded, OperationId stored, const Skew& skew);

} // namespace tileroll
