// In a path that holds its rows, gives later passes the values that an earlier one loaded. What they compute from those
// alike, such as the `exp` of a softmax, is then computed once too.
#pragma once

#include <tileroll/unstable/transform.hpp>

namespace tileroll {

std::unique_ptr<Transform> makeReuseLoads();

} // namespace tileroll
