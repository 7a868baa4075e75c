#pragma once

#include "lowering/lower.hpp"

#include <tileroll/kernel.hpp>

namespace tileroll {

/// The state of all of a program's launches after one transform.
struct Step {
    std::string transform;
    bool applied = false;
    std::string note{};
    /// Both graphs and the mapping, with what the transform changed highlighted.
    std::string dot{};
    std::string loopNest{};
};

/// "lower", then a step per transform.
std::vector<Step> trace(const ir::Program& program, const CompileOptions& options, Coverage coverage = Coverage::Dense);

} // namespace tileroll
