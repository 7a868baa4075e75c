// An assignment to a slice of a tensor in place stores the rest of it too, unchanged. This leaves the rest alone, so
// that appending to a cache costs what is appended:
//
//     for s < S:  c[s] = p <= s < p + T ? k[s - p] : c[s]      ->      for t < T:  c[p + t] = k[t]
#pragma once

#include <tileroll/unstable/transform.hpp>

namespace tileroll {

std::unique_ptr<Transform> makeNarrowToSlices();

} // namespace tileroll
