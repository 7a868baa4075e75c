// Choosing a store's axes so that its accesses are affine.
//
// A reshape leaves divisions in an index. Splitting the axis by the divisor removes them, and repeating that reaches
// the common refinement of the shapes on both sides, whichever way the views were written:
//
//     for r < 3 * H * W, k < 85:        y[r, k] = x[85 * (r % 3) + k, r // 3 // W, r // 3 % W]
//     for h < H, w < W, a < 3, k < 85:  y[3 * W * h + 3 * w + a, k] = x[85 * a + k, h, w]
#pragma once

#include "sections/store.hpp"

namespace tileroll::sections {

/// Splits the axes, of the store and of its folds, whose extents the divisors divide.
void splitExactly(Store& store);
/// The same for the store's alone.
void splitOwnAxes(Store& store);

/// Splits the axes that a constant does not divide, where that removes a division: blocked inputs. The excess falls
/// outside the buffer, whose shape is `shape`.
void splitPastTheEnd(Store& store, std::span<const Expr> shape);

/// Where selects cut an axis into a few equal parts, assigns each part apart. The selects vanish, and the parts share
/// their reads: both halves of a rotation read both halves of its input.
void unrollParts(Store& store);

/// The opposite of a split: makes each of `positions` use one axis at most, and none the same, by merging axes that
/// it counts through in row-major order. Returns them in the new axes, or nothing if it cannot be done.
std::optional<Index> mergeAxesOf(Store& store, const Index& positions);

} // namespace tileroll::sections
