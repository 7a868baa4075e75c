// On a GPU, has a section that streams through what an earlier launch has just read start from the end, which the cache
// still holds. Clipping gradients reads them all for their norm, and then again to scale them.
#pragma once

#include <tileroll/unstable/transform.hpp>

namespace tileroll {

std::unique_ptr<Transform> makeReverseTiles();

} // namespace tileroll
