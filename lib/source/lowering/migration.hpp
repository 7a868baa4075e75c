// Stored schedules name loops, and tiling changes from release to release. The old tilings are not kept. Instead this
// table says which kernels have other loops than they once had, and in those a directive that no longer applies is left
// out with a warning. Directives never change a result, so the kernel is still right.
#pragma once

#include <tileroll/unstable/kernel_graph.hpp>

namespace tileroll {

/// What the launch has whose loops have changed, such as "a gather"; empty if nothing. The graph is not yet tiled.
std::string_view retiledPartOf(const KernelGraph& graph);

/// The same for loops that only ever took hints, of graphs that are tiled.
std::string_view renamedPartOf(const std::vector<KernelGraph>& graphs);

/// Transforms that a release had, each with the one that now does its work.
const std::map<std::string, std::string>& heirs();

/// Any name that is not among those stays.
std::string heirOf(const std::string& transform);

} // namespace tileroll
