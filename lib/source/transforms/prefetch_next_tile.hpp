// On the CPU, a transposing tile is read and then stored, so that reads and writes take turns. This fetches the next
// tile, row by row, while this one is stored.
#pragma once

#include <tileroll/unstable/transform.hpp>

namespace tileroll {

std::unique_ptr<Transform> makePrefetchNextTile();

} // namespace tileroll
