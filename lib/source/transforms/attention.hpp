// The transform for attention.
#pragma once

#include "tileroll/unstable/transform.hpp"

#include <memory>

namespace tileroll {
/// Tiles a fold along the keys whose terms hold products. A tile is some queries, and a loop goes through the keys:
///
///     find the range of keys that the mask leaves to these queries
///     for each block of keys in it
///       Dot: scores = queries x keys
///       for each query: the elementwise work; its maximum m, and c = exp(the last m - m); each sum = c * sum + its
///       terms Dot: results = c * results + weights x values
///     the epilogue, on the results and the sums
///
/// Blocks that every query sees whole drop the mask. Where there are fewer tiles than workgroups, several share the
/// keys of one, and the last to finish merges their states by the same rule. If the schedule skips this, the scores are
/// stored.
std::unique_ptr<Transform> makeTileAttention();
} // namespace tileroll
