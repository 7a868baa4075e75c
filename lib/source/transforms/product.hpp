// Transforms for matrix products.
#pragma once

#include <tileroll/unstable/transform.hpp>

namespace tileroll {

/// Tiles a matrix product by rows and columns, with a loop named "k" over blocks of the depth:
///
///     ForLoop "top"
///       sums = 0
///       ForLoop "k"
///         a block of each factor -> shared storage, along whichever way its memory runs
///         Dot: sums += left block x right block
///       the epilogue, on the sums
///
/// The factors' views and elementwise work are done once per block, on the way into shared storage. On the CPU, a
/// factor that meets only a few rows is read straight from memory instead. On a GPU, a matrix by a vector is left to
/// TileReductions.
std::unique_ptr<Transform> makeTileProducts();

/// Turns each Dot into the machine's instructions: fragments and matrix instructions for a wave, or a block of sums in
/// vector registers for a thread. It reads the tiles by their layouts, and knows nothing of where they came from.
std::unique_ptr<Transform> makeExpandDots();

/// Numbers a product's tiles down the columns of bands of rows, so that the tiles which run at one time form a square
/// and share both factors in the cache. With bands of two:
///
///     0  2  4  6
///     1  3  5  7
///     8  9 10 11        the last band may be lower
std::unique_ptr<Transform> makeSwizzleTileNumbers();

/// Stream-K, for products with few tiles and a long depth. The steps of the "k" loops of all an item's tiles are laid
/// end to end, and cut into equal runs, about one per workgroup. The runs take the place of the tile numbers:
///
///     tiles   |    0    |    1    |    2    |
///     runs    |   0  |   1  |   2  |   3  | 4
///
/// A run that has only a part of a tile stores its sums in a temporary and takes a ticket. Whichever takes the tile's
/// last ticket adds up the parts in their order and runs the epilogue, so no workgroup waits and timing changes no bit.
std::unique_ptr<Transform> makeStreamK();

/// A GPU of chiplets deals its workgroups out to them in turn, and each has a cache of its own. Where tiles share data,
/// as a product's do, this renumbers the persistent workgroups so that each chiplet takes consecutive tiles.
std::unique_ptr<Transform> makeRenumberWorkgroups();

/// Keeps a deep product as accurate as a sum. One running sum drifts, and in f32 stops growing at 2^24 times its terms.
/// So every so many blocks of the depth, the sums move to totals in a temporary, and keep only what that rounded away:
///
///     for k:  if k is a multiple of the period:  total, sum = total + sum, the error of that addition
///             sum += left block x right block
///     if there was more than one period:  sum += total
///
/// That takes no registers. A product of less than one period touches no memory for it, and has no temporary.
std::unique_ptr<Transform> makeBoundProductChains();

/// On a GPU, fetches the next blocks of a product's factors into registers while the current ones are multiplied:
///
///     for k                          fetch first
///       fetch k                      for k
///       barrier, share, barrier  ->    barrier, share, barrier
///       multiply                       fetch k + 1
///                                      multiply
std::unique_ptr<Transform> makePrefetchFactors();

/// Where a vector of a factor is loaded only to be stored in shared storage, makes the two one asynchronous Copy, which
/// the next barrier waits for. With two buffers, PrefetchFactors has then put it before the multiplication that hides
/// it.
std::unique_ptr<Transform> makeCopyAsynchronously();

/// A path works out dozens of offsets from the work-item's number. They are the same in every tile, so a GPU's
/// compiler moves them before the tile loop, where those of all the paths take registers at once. This gives each path
/// a copy of the number that the compiler cannot see through.
std::unique_ptr<Transform> makeRereadWorkitem();

} // namespace tileroll
