#pragma once

#include "codegen/functions.hpp"

#include <tileroll/unstable/kernel_graph.hpp>

namespace tileroll {

/// The kernel's source, in the prelude's terms. The graph has been through all the required transforms.
/// What it calls is added to `functions`.
std::string printKernel(const KernelGraph& graph, Functions& functions);

/// The control graph at any stage, as the same C++ but with whatever is not yet decided left in the user's terms.
std::string printLoopNest(const KernelGraph& graph);

/// The symbol of the kernel with this name.
std::string entryName(std::string_view kernelName);

} // namespace tileroll
