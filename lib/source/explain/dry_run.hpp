// The grids that the runtime would launch, found by letting it plan and launch kernels that do nothing.
#pragma once

#include "runtime/plan.hpp"

namespace tileroll {

struct DryRun {
    /// By launch, with 0 for one that has no tiles.
    std::vector<std::int64_t> workgroups{};
    /// The value of `workgroupLimit()`.
    std::int64_t mostWorkgroups = 1;
    std::int64_t tiles = 0;
};

DryRun dryRun(const std::shared_ptr<const Signature>& signature, Binding& binding, const CompileOptions& options,
              Coverage coverage);

} // namespace tileroll
