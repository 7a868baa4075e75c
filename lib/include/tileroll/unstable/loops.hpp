// Not yet stable.
//
// The primitives from which tilings are built. Each changes both graphs, and so comes before ResolveIndices.
// None checks that the result is the same: that is the caller's to know.
#pragma once

#include <tileroll/unstable/kernel_graph.hpp>

namespace tileroll {

struct SplitLoops {
    OperationId outer;
    OperationId inner;
};

/// What the two loops of a split add to its name.
struct Suffixes {
    std::string_view outer = "_outer";
    std::string_view inner = "_inner";
};

/// for i  ->  for i_outer, for i_inner < factor, with (i_outer, i_inner) -Flatten-> i. The Flatten guards the
/// remainder, unless `exact` promises that there is none. The given operation becomes the inner loop.
SplitLoops split(KernelGraph& graph, OperationId loop, const Expr& factor, bool exact = false, Suffixes suffixes = {});

/// for i, for j  ->  for i_j, with i_j -Tile-> (i, j). The loops are perfectly nested, outermost first.
OperationId fuse(KernelGraph& graph, const std::vector<OperationId>& loops);

/// Puts perfectly nested loops in this order, outermost first.
void reorder(KernelGraph& graph, const std::vector<OperationId>& loops);

/// Removes the loop, and takes its index from `source` instead.
void bind(KernelGraph& graph, OperationId loop, DimensionId source);

/// Has a loop over one of the section's axes run through `count` of its indices, from `first`, as a new axis.
void narrow(KernelGraph& graph, OperationId loop, const Expr& first, const Expr& count);

/// Removes the loop, and leaves its dimension dangling as the path's next MacroTileNumber.
DimensionId makeTileNumber(KernelGraph& graph, Path& path, OperationId loop);

/// Splits off tiles of `size` as `makeTileNumber`, and gives the loop within the tile.
OperationId splitIntoTiles(KernelGraph& graph, Path& path, OperationId loop, const Expr& size);

/// `outermost` and the loops perfectly nested in it.
std::vector<OperationId> nestFrom(const KernelGraph& graph, OperationId outermost);

/// The loops over the section's axes, in a path that is not yet tiled. There is at least one.
std::vector<OperationId> sectionLoops(const KernelGraph& graph, const Path& path);

void setKind(KernelGraph& graph, OperationId loop, op::ForLoop::Kind kind);
bool isLoopOfKind(const KernelGraph& graph, OperationId operation, op::ForLoop::Kind kind);

} // namespace tileroll
