// What the transforms of reducing paths share. A row is a point of the section's own axes, which each pass goes
// through.
#pragma once

#include "sections/section.hpp"

#include <tileroll/unstable/loops.hpp>

namespace tileroll {

/// The paths that reduce and are not yet tiled, last first, since a new path moves those after it.
std::vector<std::size_t> reducingPaths(const KernelGraph& graph);

/// Whether the CPU can unroll the innermost of its several loops inside vectors across the rows.
bool endsInShortAxis(const KernelGraph& graph, const std::vector<OperationId>& pass);

/// Whether memory is contiguous from row to row, but for such an axis, and not along a row.
bool runsAcrossRows(const KernelGraph& graph, const Path& path);

} // namespace tileroll
