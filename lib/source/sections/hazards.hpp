// A launch's tiles run in any order, so it may read a buffer that it writes only where the order cannot matter.
// Since each element is written once, that is:
//
//   - in the pass that writes it, at an index that the pass writes: its reads come first;
//   - in a pass of folds, in the row that the same point of the section writes afterwards.
#pragma once

#include "sections/draft.hpp"

#include <set>

namespace tileroll::sections {

/// The buffers that the launch could read after it has written them.
std::set<int> racingBuffers(std::span<const Draft> launch);

} // namespace tileroll::sections
