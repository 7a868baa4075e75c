// Finding the paths, loops and operations that a transform works on.
#pragma once

#include <tileroll/unstable/loops.hpp>

namespace tileroll {

/// The nests of the passes that have loops of their own, inside the section's loops.
std::vector<std::vector<OperationId>> passNests(const KernelGraph& graph, const Path& path);

/// Every path's nests: those of its passes, and then its section's loops.
std::vector<std::vector<OperationId>> allNests(const KernelGraph& graph);

/// The points of a nest.
Expr lengthOf(const KernelGraph& graph, const std::vector<OperationId>& nest);

/// The positions in `graph.paths` of those that `accept`s.
std::vector<std::size_t> pathsWhere(const KernelGraph& graph, const std::function<bool(const Path&)>& accept);

/// Whether there are so many that the time to compile them counts for more than the last of their speed.
bool hasManyPaths(const KernelGraph& graph);

/// The loops of this kind, in program order.
std::vector<OperationId> loopsOfKind(const KernelGraph& graph, op::ForLoop::Kind kind);

/// Null for an operation outside all paths.
Path* pathOf(KernelGraph& graph, OperationId operation);

/// Each kernel-time node of the expressions in there, once.
std::vector<Expr> arithmeticIn(const KernelGraph& graph, OperationId within);

/// Whether there is too little arithmetic in there to keep a CPU busy between loads.
bool waitsForMemory(const KernelGraph& graph, OperationId within);

/// Whether the work-items must run something in it together.
bool synchronises(const KernelGraph& graph, OperationId within);

} // namespace tileroll
