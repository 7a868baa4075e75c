#pragma once

#include <string>
#include <string_view>

namespace tileroll {

/// A printed kernel without its comments, and with its own names numbered in the order in which they appear. Kernels
/// with the same pattern do the same to their arguments, so one can serve for both.
std::string patternOf(std::string_view kernel);

} // namespace tileroll
