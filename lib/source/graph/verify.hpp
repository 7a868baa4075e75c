#pragma once

#include <tileroll/unstable/kernel_graph.hpp>

namespace tileroll {

/// A line for each rule that the graph breaks. The rules hold before and after every transform:
///   - the coordinate graph has no cycle, and each edge has as many inputs and outputs as its kind takes;
///   - variables and storage are defined once, before their use and in its scope;
///   - every access has an address, and types agree;
///   - nothing dangles once indices are resolved;
///   - all of a workgroup's work-items reach each Barrier.
std::vector<std::string> verify(const KernelGraph& graph);
/// The part of that which checks what transforms have established.
std::vector<std::string> verifyProperties(const KernelGraph& graph);

} // namespace tileroll
