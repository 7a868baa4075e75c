// On the CPU, a norm or a softmax waits for memory in its first pass, and leaves it idle in the others. This has the
// last pass that reads a tensor again also fetch its next row.
#pragma once

#include <tileroll/unstable/transform.hpp>

namespace tileroll {

std::unique_ptr<Transform> makePrefetchNextRow();

} // namespace tileroll
