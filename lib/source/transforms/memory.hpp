// Transforms that change when and how memory is accessed.
#pragma once

#include <tileroll/unstable/transform.hpp>

namespace tileroll {

/// On the CPU, has each load of a transposing tile also fetch the same place in the next block of rows, or in the next
/// tile if this one holds all of a few. The hardware's prefetcher follows long runs, but not the jumps between rows.
std::unique_ptr<Transform> makePrefetchRows();

/// On the CPU, where a transposing tile holds all the rows of a slab that is one piece of memory, such as 16 channels
/// of an image, fetches the next slab from front to back while this one's tiles are stored:
///
///     for tile t of slab s:   for k < size:  y[...] = staging[k];  prefetch x[(s + 1) * slab + t * size + k]
///
/// Reads then run as one stream, and overlap the writes, as in a copy.
std::unique_ptr<Transform> makePrefetchSlab();

/// On the CPU, a transposing tile is read and then stored, so that reads and writes take turns. This fetches the next
/// tile, row by row, while this one is stored.
std::unique_ptr<Transform> makePrefetchNextTile();

/// On the CPU, a norm or a softmax waits for memory in its first pass, and leaves it idle in the others. This has the
/// last pass that reads a tensor again also fetch its next row.
std::unique_ptr<Transform> makePrefetchNextRow();

/// On the CPU, has a section of independent elements fetch a few lines ahead of what it loads from memory. The
/// hardware's prefetcher starts again at every page, and falls behind where short rows are read in turn, or much is
/// computed.
std::unique_ptr<Transform> makePrefetchAhead();

/// Moves a load out of the loops that do not change its address, where nothing in the path writes that tensor. A
/// compiler could not, since it does not know that tensors never overlap.
std::unique_ptr<Transform> makeHoistLoads();

/// On the CPU, lets a long run of stores stream wherever it starts: the elements before its first cache line become a
/// vector of their own, and the loop moves up by as many. Rows of odd lengths and the pieces of a `cat` need this.
std::unique_ptr<Transform> makeAlignStores();

/// On the CPU, lets aligned vector stores to an output bypass the cache when the launch moves more than the cache
/// holds. That saves reading each line only to overwrite it.
std::unique_ptr<Transform> makeStreamStores();

/// In a path that holds its rows, gives later passes the values that an earlier one loaded. What they compute from
/// those alike, such as the `exp` of a softmax, is then computed once too.
std::unique_ptr<Transform> makeReuseLoads();

/// Replaces a load from register storage by the value that was stored there, where that is known.
std::unique_ptr<Transform> makeForwardRegisters();

} // namespace tileroll
