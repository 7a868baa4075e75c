// What the tiling transforms share: how wide a vector is, and how much a work-item or a tile takes.
#pragma once

#include "analysis/access_patterns.hpp"

namespace tileroll {

/// How many iterations of `loop` to run as one vector; 1 where the path or the accesses allow none.
/// On the CPU a vector fills `registers`: with two, one's operations hide the latency of the other's.
int lanesFor(const KernelGraph& graph, const Path& path, OperationId loop, int registers = 1);

/// Splits a vectorised loop of `lanes` off the inside of `loop`, and gives the loop over whole vectors. If `exact`,
/// there is no tail, which the path then assumes.
OperationId splitOffLanes(KernelGraph& graph, Path& path, OperationId loop, int lanes, bool exact = false);

/// How many iterations of `loop`, each of `lanes`, a GPU's work-item should have in flight.
int iterationsInFlight(const KernelGraph& graph, OperationId loop, int lanes);

/// How many it can keep in registers from one pass to the next.
int iterationsHeld(const KernelGraph& graph, OperationId loop, int lanes);

/// The elements that the schedule asks for in a tile, or `otherwise`.
std::int64_t scheduledTile(const KernelGraph& graph, std::int64_t otherwise);

/// On the CPU, tiles a nest into blocks of about `elements`: the innermost loop by that, and the others, fused, by
/// as many of its rows as fit. A row is the last `rowLoops` loops. Gives the loops within the tile.
std::vector<OperationId> blockForCache(KernelGraph& graph, Path& path, std::vector<OperationId> loops,
                                       const Expr& elements, std::size_t rowLoops = 1,
                                       std::optional<std::int64_t> mostRows = {});

} // namespace tileroll
