#pragma once

#include "lowering/recipe.hpp"
#include "sections/section.hpp"

#include <tileroll/unstable/kernel_graph.hpp>

#include <set>

namespace tileroll {

/// Adds the launch's sections to an empty graph that has its buffers. Each gets a few paths, from the one that assumes
/// most to the one that assumes nothing, and each path is a plain loop nest. `pathsBefore` counts those of earlier
/// launches: temporaries are shared, and their sizes say which path is chosen, so no two paths may have the same
/// number.
void buildGraph(const Launch& launch, std::span<const Launch> earlier, Coverage coverage,
                const std::set<std::size_t>& steered, int pathsBefore, KernelGraph& graph);

/// The forms that a section can have paths for, in order, each with the plan-time condition that an item has it.
using FormConditions = std::vector<std::pair<Coverage::Form, Expr>>;

/// By section, for the coverage's types.
std::vector<FormConditions> formConditionsOf(const Launches& launches, const Coverage& coverage);

} // namespace tileroll
