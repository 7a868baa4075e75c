// An axis of a few elements, such as a pixel's channels, is too short for a vector. The CPU unrolls it inside vectors
// along the next axis, and `merge_accesses` then makes whole vectors of the accesses.
#pragma once

#include <tileroll/unstable/loops.hpp>

namespace tileroll {

/// Of a section's loops, the one to treat so, if any.
std::optional<OperationId> findShortAxis(const KernelGraph& graph, const Path& path,
                                         const std::vector<OperationId>& loops);

/// Whether the path reduces, and all its passes are to be treated so. Each lane then has a row of its own.
bool hasShortPasses(const KernelGraph& graph, const Path& path);

} // namespace tileroll
