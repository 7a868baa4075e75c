// Transforms for sections whose points depend on an order.
#pragma once

#include <tileroll/unstable/transform.hpp>

#include <memory>

namespace tileroll {

/// Tiles a section that scans. A tile is some rows, and goes through each from its start with the state so far:
///
///     for j: y[j] = sum so far of x[j]    ->    for each vector: v = x[...]; v = its lanes' running sums
///                                                                y[...] = carry + v; carry += the last of v
///
/// On a GPU up to a wave shares a row, and shuffles pass on its work-items' totals. Where memory runs from row to row
/// instead, each lane has a row of its own. A carry that rounds is kept in f64, so that long rows stay accurate.
std::unique_ptr<Transform> makeTileScans();

/// Tiles a section that sorts. A record is a key with its position, so no two are equal and any method is stable.
///
/// - A tile sorts some thousands of records, of one row or of many, with a bitonic network in shared storage.
/// - For the first k of many, it sorts only the least of each group of records. The best k groups hold all that is
///   wanted, and their records are then sorted too.
/// - A longer row has several tiles, whose runs are merged in pairs, level by level, by whichever tile ends last. So
///   one launch is enough and no workgroup waits.
std::unique_ptr<Transform> makeTileSorts();

/// Tiles a scatter that combines, so that each element has one owner, which goes through the indices in order. Owners
/// differ in the axes that the indices do not pick, and in the rows that they take:
///
///     for t, d: y[i[t], d] += x[t, d]    ->    for each owner and block of d: for t: if i[t] % owners == owner: ...
///
/// On a GPU, integer sums use atomic additions instead, and so do float sums under the schedule's `atomics`.
std::unique_ptr<Transform> makeTileScatters();

} // namespace tileroll
