// On the CPU a reduction takes several registers at a step, to hide their latency. Where memory is contiguous for only
// a few elements, most of that work is masked out. This adds paths for such items:
//
//     short   TileReductions gives it one register at a step
//     tiny    for a norm or a softmax: each lane takes a row of its own, so that lanes are never folded
#pragma once

#include <tileroll/unstable/transform.hpp>

namespace tileroll {

std::unique_ptr<Transform> makeSeparateShortRows();

} // namespace tileroll
