#pragma once

#include "lowering/recipe.hpp"
#include "runtime/portable/grid.hpp"

namespace tileroll {

/// One for each launch.
std::vector<portable::Grid> gridsOf(const Recipe& recipe, const Target& target, const Schedule& schedule);

} // namespace tileroll
