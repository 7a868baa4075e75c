// One number for every tile of a launch: through the sections, in each through the items, and in each through the
// tile numbers of the path that the item has.
//
// Where the items' sizes are in device memory, the plan cannot number their tiles. It counts one "tile" per workgroup
// for such a section instead, each an equal share: the kernel walks the items, adds up their tiles, and takes its own.
#pragma once

#include <tileroll/unstable/kernel_graph.hpp>

namespace tileroll {

/// How tiles go to workgroups. `Runs` is `Strided`, with some sections renumbered so that a workgroup's tiles follow
/// each other.
enum class Dealing : std::uint8_t { OneEach, Strided, Runs, Blocked, Dynamic };

/// The schedule's order, or the target's default. It is `OneEach` until the graph is persistent.
Dealing dealingOf(const KernelGraph& graph);

/// Of one item that takes this path.
Expr tilesOf(const KernelGraph& graph, const Path& path);

/// The tiles of the whole launch, at plan time.
Expr countTiles(const KernelGraph& graph);

struct TileDispatch {
    /// To run once per workgroup.
    std::vector<OperationId> setUp;
    /// To run for each tile, in rising order. It holds all the paths.
    std::vector<OperationId> perTile;
};

/// Connects `tile` to every dangling tile number and item, and gives each path its condition.
TileDispatch dispatchTiles(KernelGraph& graph, DimensionId tile);

/// An Assign that names the index of `dimension`.
OperationId nameIndex(KernelGraph& graph, DimensionId dimension);

/// Takes the path's tile numbers from `tile`, and gives Assigns that name them.
std::vector<OperationId> nameTileNumbers(KernelGraph& graph, const Path& path, DimensionId tile);

} // namespace tileroll
