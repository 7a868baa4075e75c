// Gives each unrolled or vectorised block two versions: one for where all of it is inside the tensors, with no guards
// for tile edges, and the original for the rest. On the CPU the loop around the block is cut in two as well.
//
// On a GPU, transposing tiles of vectors and held rows keep their one guarded version. Many of them have an edge, and a
// wave whose work-items take both versions waits for memory twice.
#pragma once

#include <tileroll/unstable/transform.hpp>

namespace tileroll {

std::unique_ptr<Transform> makeSplitFullFromEdge();

} // namespace tileroll
