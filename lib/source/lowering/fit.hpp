#pragma once

#include "lowering/lower.hpp"

namespace tileroll {

/// A lowering that was over the budget.
struct Rejected {
    int shrink;
    /// What the transforms decided for each section's first path: "tiles of 4096 elements".
    std::string choices;
    std::string reason;
};

struct Fitted {
    std::vector<KernelGraph> graphs{};
    std::vector<Rejected> rejected{};
    std::vector<std::string> warnings{};
};

/// Lowers with ever smaller tiles until the kernels fit their budget; then with `shrink` steps more. Throws Error if
/// none fits. A schedule with `tile` or `loops` is the only candidate. The observer sees each candidate from "lower"
/// on, and last the one that is kept.
Fitted lowerToFit(const ir::Program& program, const CompileOptions& options, Coverage coverage, int shrink = 0,
                  const Observer& observer = {});

} // namespace tileroll
