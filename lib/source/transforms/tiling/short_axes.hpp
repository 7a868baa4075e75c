// An axis of two to four elements that lie side by side, such as a pixel's channels, is too short for a vector. The CPU
// unrolls it inside vectors along the next axis, and `merge_accesses` then makes whole vectors of the accesses.
#pragma once

#include <tileroll/unstable/loops.hpp>

namespace tileroll {

/// Of the loops of a nest with no passes, the one to treat so, if any.
std::optional<OperationId> findShortAxis(const KernelGraph& graph, const Path& path,
                                         const std::vector<OperationId>& loops);

/// Whether `merge_accesses` may make vectors of accesses that are `step` apart.
bool isShortStep(const Expr& step);

} // namespace tileroll
