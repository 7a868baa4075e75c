#pragma once

#include <tileroll/unstable/transform.hpp>

namespace tileroll {

struct Estimate {
    /// In the units of Machine::registers.
    std::int64_t registers = 0;
    std::int64_t sharedBytes = 0;
    /// What is over the budget, or empty.
    std::string excess{};
    /// Only the estimate of the machine's own registers is over, and the compiler may do better or spill.
    bool mayStillRun = true;
};

Estimate estimateResources(const KernelGraph& graph);

constexpr std::string_view checkBudgetName = "check_budget";

} // namespace tileroll
