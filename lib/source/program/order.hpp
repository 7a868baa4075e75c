// Sorting and searching. Both compare integer keys, in whose order NaN is the largest and -0 equals +0.
#pragma once

#include "program/map.hpp"

namespace tileroll::ir {

constexpr std::int64_t longestSortedAxis = 0x7FFF0000;

/// The positions along `axis` of the first `count` elements in sorted order.
Tensor sortedPlaces(Builder& builder, const Tensor& x, int axis, bool descending, const Expr& count);
Tensor searchSorted(Builder& builder, const Tensor& sorted, const Operand& values, bool right);

} // namespace tileroll::ir
