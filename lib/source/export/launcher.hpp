#pragma once

#include "export/interface.hpp"
#include "runtime/grids.hpp"

namespace tileroll {

/// The part of a launcher that depends on the kernel: the plan's expressions, and the functions of the C header. It
/// declares, in the namespace NAME_launcher, `const void* entryOf(int launch)` for the caller to define.
std::string printLauncher(const Interface& interface, const Recipe& recipe, const std::vector<portable::Grid>& grids);

} // namespace tileroll
