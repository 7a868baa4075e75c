#pragma once

#include "program/program.hpp"

namespace tileroll::sections {

/// For each value, whether to hold it in a temporary because inlining would repeat it at too many indices. With these
/// held, a chain such as `x = x + roll(x, k)` makes code in proportion to its length, not 2^length.
std::vector<bool> findCostlyValues(const ir::Program& program);

} // namespace tileroll::sections
