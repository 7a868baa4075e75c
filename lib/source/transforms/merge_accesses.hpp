// On the CPU, makes vectors of the single loads, or stores, that together cover a run of memory, and shuffles their
// lanes into place. `vectorise` leaves such accesses wherever the step is not 1: the channels of pixels, pairs, flips.
#pragma once

#include <tileroll/unstable/transform.hpp>

namespace tileroll {

std::unique_ptr<Transform> makeMergeAccesses();

} // namespace tileroll
