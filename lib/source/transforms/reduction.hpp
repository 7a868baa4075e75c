// Transforms for sections that reduce.
#pragma once

#include <tileroll/unstable/transform.hpp>

namespace tileroll {

/// On a GPU, has an elementwise section also reduce the tensors that it reads, so that they are read once:
///
///     for i, j:  m = max(m, abs(x[i, j]))                 for some tiles, for i, j in the tile:
///     for i, j:  y[j, i] = f8(x[i, j])            ->          y[j, i] = f8(x[i, j]);  m = max(m, abs(x[i, j]))
///
/// Each run of tiles is one chunk of the total: see partial_results.hpp. Only totals whose order cannot matter are
/// fused, and only into a section's first path. For the items that take another, the reduction's own section runs.
std::unique_ptr<Transform> makeFuseTotals();

/// Adds the path `short`, for items whose rows are a few registers long. On the CPU it takes one register at a step,
/// where the usual several would be mostly masked out. On a GPU it holds a row from one pass to the next.
std::unique_ptr<Transform> makeSeparateShortRows();

/// On the CPU, keeps on the stack what one pass through a row computes at some cost, and a later one needs again:
///
///     for j:  sum += exp(x[j] - m)             for j:  kept[j] = exp(x[j] - m);  sum += kept[j]
///     for k:  y[k] = exp(x[k] - m) / sum  ->   for k:  y[k] = kept[k] / sum
///
/// Where each lane has a row of its own, a load is costly too.
std::unique_ptr<Transform> makeKeepRowValues();

/// Tiles a section that reduces. A tile is some rows, which are the points of the section's own axes.
///
/// On a GPU the work-items form a rectangle of rows by positions in a row. The plan picks its shape from the row's
/// length, so one path serves rows that share a wave and rows that fill a workgroup. Whichever side is contiguous in
/// memory gets neighbouring work-items and the vector lanes.
///
/// The passes of a path whose rows fit the work-items' registers have no loops, so that ReuseLoads can read them once.
///
/// Where nothing follows the reduction but its epilogue, a long row is also cut into chunks: see partial_results.hpp.
std::unique_ptr<Transform> makeTileReductions();

/// Finishes a reduction that several work-items share: by shuffles within a wave, then through shared memory between
/// waves. Every work-item ends with the whole result, folded in a fixed order.
std::unique_ptr<Transform> makeCombineAcrossWorkitems();

/// Where a chunk stays in the cache, goes through it twice with plain folds instead of once with a tuple: for a
/// softmax, the chunk's maximum and then its sum. Memory is still read once, and only the chunks' states need the
/// costly merge.
std::unique_ptr<Transform> makeFoldInTwoPasses();

/// Spells a Fold out as an accumulator in registers, a nest that initialises it, and a fold of its parts. Each vector
/// lane has its own part, and on the CPU each unrolled iteration too, so that no addition waits for the one before.
std::unique_ptr<Transform> makeExpandReductions();

} // namespace tileroll
