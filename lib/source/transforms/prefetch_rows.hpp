// On the CPU, has each load of a transposing tile also fetch the same place in the next block of rows, or in the next
// tile if this one holds all of a few. The hardware's prefetcher follows long runs, but not the jumps between rows.
#pragma once

#include <tileroll/unstable/transform.hpp>

namespace tileroll {

std::unique_ptr<Transform> makePrefetchRows();

} // namespace tileroll
