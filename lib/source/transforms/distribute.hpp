// Transforms that give tiles to workgroups, and a tile's elements to work-items.
#pragma once

#include <tileroll/unstable/transform.hpp>

namespace tileroll {

/// On a GPU, has a section that streams through what an earlier launch has just read start from the end, which the
/// cache still holds. Clipping gradients reads them all for their norm, and then again to scale them.
std::unique_ptr<Transform> makeReverseTiles();

/// Makes workgroups persistent. Tiling leaves MacroTileNumbers dangling; this numbers the tiles of all sections and all
/// items as one run, t, and wraps the kernel in a loop that gives each workgroup w its share:
///
///     added   (k, w?) -Flatten-> t               ForLoop "tiles"
///             t -Segment-> (item, u)               Search for the item
///             u -Tile-> (I, J)                       ForLoop "top"
///
/// The counts of tiles and workgroups are run-time values, and every tile is visited once whatever they are. `blocked`
/// order swaps the operands of the Flatten, and `dynamic` replaces it with an Atomic. `w` is left for
/// ConnectWorkgroups.
///
/// If a path lacks the named top loop, it warns and changes nothing.
/// With `axes`, the names of some tile numbers, a workgroup loops over those alone, and the others go on dangling.
std::unique_ptr<Transform> makeLoopOverTileNumbers(std::string topLoop = std::string(topLoopName),
                                                   std::vector<std::string> axes = {});

/// Binds what still dangles to the workgroup's number: a tile loop's `w`, or with no tile loop the tile numbers
/// themselves, so that there is one workgroup per tile.
std::unique_ptr<Transform> makeConnectWorkgroups();

/// Spreads each nest of parallel loops over the workgroup, with neighbouring work-items on neighbouring iterations. On
/// the CPU, where a workgroup is one thread, the loops become serial.
std::unique_ptr<Transform> makeMapToWorkitems();

} // namespace tileroll
