// On the CPU, where a transposing tile holds all the rows of a slab that is one piece of memory, such as 16 channels of
// an image, fetches the next slab from front to back while this one's tiles are stored:
//
//     for tile t of slab s:   for k < size:  y[...] = staging[k];  prefetch x[(s + 1) * slab + t * size + k]
//
// Reads then run as one stream, and overlap the writes, as in a copy.
#pragma once

#include <tileroll/unstable/transform.hpp>

namespace tileroll {

std::unique_ptr<Transform> makePrefetchSlab();

} // namespace tileroll
