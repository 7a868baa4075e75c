// Transforms that make the graph ready to print, and divide the arithmetic between the plan and the kernel.
#pragma once

#include <tileroll/unstable/transform.hpp>

namespace tileroll {

/// Walks the coordinate graph for every operation, and writes the offsets, guards and loop bounds that it finds into
/// the control graph. The transforms that follow work on those expressions.
std::unique_ptr<Transform> makeResolveIndices();

/// Replaces the division of an index by a size with a multiplication and a shift, whose constants the plan works out.
/// They are 32 bits wide where the dividend is known to fit, or the path may assume that it does.
std::unique_ptr<Transform> makeReplaceDivisions();

/// Closes the paths' assumptions: each item gets the first path that fits it. A path that no item can get is removed.
std::unique_ptr<Transform> makeChoosePaths();

/// Removes loops of one iteration, conditions that are decided, accesses that never happen and values that nothing
/// uses.
std::unique_ptr<Transform> makeRemoveDeadCode();

/// Moves to the host whatever it can compute: each largest expression of sizes, addresses and scalars becomes a
/// parameter of the kernel. One that differs from item to item becomes a column of the plan's table, read once per
/// tile.
std::unique_ptr<Transform> makeBindParameters();

/// Makes functions of a product's loop over its depth, and of each path of a launch that has many. A compiler's time
/// grows faster than a function's length, and functions that are alike are compiled once: products with different
/// epilogues, or the pieces of a wide `cat`.
std::unique_ptr<Transform> makeOutlineFunctions();

/// Names values: those that a loop does not change, before that loop, and those used twice, before their first use.
/// Sums and products of indices are regrouped first, so that their outer parts can move out:
///
///     for j:  x[base + i * N + j]      ->      offset = base + i * N;  for j:  x[offset + j]
///
/// A value used once stays in place, so the unchosen side of a uniform `select` is not computed.
std::unique_ptr<Transform> makeShareSubexpressions();

/// Lays a kernel's shared storage out in one array. Sibling scopes overlay one another, since a barrier comes before
/// each first write.
std::unique_ptr<Transform> makeAllocateShared();

/// Estimates what a finished kernel needs, and warns if that is more than the machine has or the schedule allows. It
/// changes nothing: lowering answers the warning by trying smaller tiles.
///
/// A value holds registers from its definition to its last use, or to the end of any loop that uses it and began later.
/// The estimate is the most that are held at once. On a GPU, what is the same in all work-items is in scalar registers,
/// and does not count. The CPU spills to its cache at little cost, so there the registers are only reported.
std::unique_ptr<Transform> makeCheckBudget();

} // namespace tileroll
