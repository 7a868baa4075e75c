// Transforms that change when and how memory is accessed.
#pragma once

#include <tileroll/unstable/transform.hpp>

namespace tileroll {

/// On the CPU, has each vector that is loaded or stored fetch the place where it will be a fixed number of bytes later.
/// The hardware's prefetcher starts again at every page, and cannot foresee the jump from one run to the next.
///
///     a long run                              further along it
///     a short one, as in a transposing tile   the same place in a later run
///     a row that several passes go through    the next row, in the last pass, when memory would be idle
///
/// A store that streams needs no line, and data that fits a core's cache no prefetch.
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
