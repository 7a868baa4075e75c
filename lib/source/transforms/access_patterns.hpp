// What the tiling transforms ask about a nest: which way its accesses run through memory, and how wide they can be.
#pragma once

#include <tileroll/unstable/loops.hpp>

namespace tileroll {

/// A load from, or store to, a tensor.
struct AccessPattern {
    OperationId operation;
    bool isStore;
    int elementBytes;
    /// In terms of the loops' variables.
    Expr offset;

    bool isContiguousAlong(const Expr& variable) const { return coefficientOf(offset, variable) == Expr(1); }
};

std::vector<AccessPattern> accessesIn(const KernelGraph& graph, OperationId within);

/// Each kernel-time node of the expressions in there, once.
std::vector<Expr> arithmeticIn(const KernelGraph& graph, OperationId within);

/// The nests of the passes that have loops of their own, inside the section's loops.
std::vector<std::vector<OperationId>> passNests(const KernelGraph& graph, const Path& path);

/// The value of an index if every size were moderate, every stride row-major and every other variable 0.
std::int64_t typicalValue(const Expr& index);

/// How far `access` typically moves for a step of `variable`; infinitely far if it ignores it.
double typicalStride(const AccessPattern& access, const Expr& variable);

/// Of those that `accept`s, the one that would touch the most bytes at typical sizes.
std::optional<AccessPattern> heaviest(const KernelGraph& graph, const std::vector<AccessPattern>& accesses,
                                      const std::function<bool(const AccessPattern&)>& accept);

/// How many iterations of `loop` to run as one vector; 1 where the path or the accesses allow none.
/// On the CPU a vector fills `registers`: with two, one's operations hide the latency of the other's.
int lanesFor(const KernelGraph& graph, const Path& path, OperationId loop, int registers = 1);

/// Splits a vectorised loop of `lanes` off the inside of `loop`, and gives the loop over whole vectors. If `exact`,
/// there is no tail, which the path then assumes.
OperationId splitOffLanes(KernelGraph& graph, Path& path, OperationId loop, int lanes, bool exact = false);

/// How many iterations of `loop`, each of `lanes`, a GPU's work-item should have in flight.
int iterationsInFlight(const KernelGraph& graph, OperationId loop, int lanes);

/// The elements that the schedule asks for in a tile, or `otherwise`.
std::int64_t scheduledTile(const KernelGraph& graph, std::int64_t otherwise);

/// On the CPU, tiles a nest into blocks of about `elements`: the innermost loop by that, and the others, fused, by
/// as many of its rows as fit. A row is the last `rowLoops` loops. Gives the loops within the tile.
std::vector<OperationId> blockForCache(KernelGraph& graph, Path& path, std::vector<OperationId> loops,
                                       std::int64_t elements, std::size_t rowLoops = 1);

/// A plan-time condition under which `offset` is always a multiple of `lanes`; false if there is none.
Expr isMultipleOf(const Expr& offset, int lanes);

/// The same for the address of `lanes` elements at `offset` in a tensor, and a boundary of `bytes`.
Expr isAligned(const KernelGraph& graph, StorageId storage, const Expr& offset, int bytes);

/// The positions in `graph.paths` of those that `accept`s.
std::vector<std::size_t> pathsWhere(const KernelGraph& graph, const std::function<bool(const Path&)>& accept);

/// The loops of this kind, in program order.
std::vector<OperationId> loopsOfKind(const KernelGraph& graph, op::ForLoop::Kind kind);

/// Null for an operation outside all paths.
Path* pathOf(KernelGraph& graph, OperationId operation);

/// Whether the work-items must run something in it together.
bool synchronises(const KernelGraph& graph, OperationId within);

} // namespace tileroll
