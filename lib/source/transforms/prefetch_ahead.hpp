// On the CPU, has a section of independent elements fetch a few lines ahead of what it loads from memory. The
// hardware's prefetcher starts again at every page, and falls behind where short rows are read in turn, or much is
// computed.
#pragma once

#include <tileroll/unstable/transform.hpp>

namespace tileroll {

std::unique_ptr<Transform> makePrefetchAhead();

} // namespace tileroll
