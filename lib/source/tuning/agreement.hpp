#pragma once

#include <tileroll/arguments.hpp>

namespace tileroll {

/// Whether two dense tensors of one type and layout differ by no more than the order of float sums explains. It reads
/// each once or twice, where the reference interpreter would take seconds and many times their memory.
bool agreeButForRounding(const TensorView& result, const TensorView& trusted);

} // namespace tileroll
