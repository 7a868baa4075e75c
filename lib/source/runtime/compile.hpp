#pragma once

#include "lowering/recipe.hpp"
#include "runtime/backend.hpp"

namespace tileroll {

struct Compiled {
    Recipe recipe;
    Binary binary;
    /// How many times the compiler ran: 0 from a warm cache.
    int compilations = 0;
};

/// Generates and compiles for the backend's target, which needs no device. While the compiler reports spills, or more
/// than the schedule's budgets, it tries again with smaller tiles; if none fits, the best is kept with a warning.
Compiled compileProgram(const ir::Program& program, const CompileOptions& options, const Backend& backend,
                        const Coverage& coverage);

/// The same, for a caller that is already on a compile thread.
Compiled compileOnThisThread(const ir::Program& program, CompileOptions options, const Backend& backend,
                             const Coverage& coverage, const std::stop_token& stop);

/// That loop, over the recipes that `generateAt` gives for each step of shrinking.
Compiled compileWithinBudget(const std::function<Recipe(int shrink)>& generateAt, const Backend& backend,
                             const Schedule& schedule, const std::stop_token& stop = {});

/// "'adamw' for cpu"
std::string describeCompile(const ir::Program& program, const Target& target);

} // namespace tileroll
