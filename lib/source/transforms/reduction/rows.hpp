// What the transforms of reducing paths share. A row is a point of the section's own axes, which each pass goes
// through.
#pragma once

#include "sections/section.hpp"

#include <tileroll/unstable/loops.hpp>

namespace tileroll {

/// Where each lane has a row. More lanes would only take longer to fill.
constexpr std::int64_t longestTinyRow = 24;
constexpr int tinyRowLanes = 8;

/// The paths that reduce and are not yet tiled, last first, since a new path moves those after it.
std::vector<std::size_t> reducingPaths(const KernelGraph& graph);

/// Whether memory is contiguous from row to row, not along a row.
bool runsAcrossRows(const KernelGraph& graph, const Path& path);

/// The points of a nest.
Expr lengthOf(const KernelGraph& graph, const std::vector<OperationId>& nest);

/// Whether it is its section's first, no directive steers it, and the plan knows the length of all its loops.
bool canSpecialise(const KernelGraph& graph, std::size_t path);

/// Puts a copy of the path before it, to take the items that meet what the copy goes on to assume.
Path& specialise(KernelGraph& graph, std::size_t path, const std::string& name);

} // namespace tileroll
