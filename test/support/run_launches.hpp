#pragma once

#include "sections/section.hpp"

#include <tileroll/arguments.hpp>

namespace tileroll::test {

/// Runs launches point by point, with no graph and no compiler, and returns how many were not skipped. `arguments`
/// has the outputs' storage too. Throws InternalError if a section breaks a promise of section.hpp, if an element
/// is written twice, or if a result could depend on the order of a launch's points.
int runLaunches(const ir::Program& program, const Launches& launches, const Arguments& arguments,
                std::int64_t longestRow = 65536);

} // namespace tileroll::test
