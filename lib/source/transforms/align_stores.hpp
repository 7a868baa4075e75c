// On the CPU, lets a long run of stores stream wherever it starts: the elements before its first cache line become a
// vector of their own, and the loop moves up by as many. Rows of odd lengths and the pieces of a `cat` need this.
#pragma once

#include <tileroll/unstable/transform.hpp>

namespace tileroll {

std::unique_ptr<Transform> makeAlignStores();

} // namespace tileroll
