// Joining and cutting tensors: within an item, and across the items of a list.
#pragma once

#include "program/map.hpp"

namespace tileroll::ir {

Tensor cat(Builder& builder, std::vector<Tensor> parts, std::int64_t dim);
Tensor stack(Builder& builder, const std::vector<Tensor>& parts, std::int64_t dim);
/// Adds `margins[axis]` elements before and after each axis, or removes them where a number is negative.
Tensor pad(Builder& builder, const Tensor& x, const std::vector<std::pair<Expr, Expr>>& margins, const Expr& value);
/// The sizes must add up to the axis.
std::vector<Tensor> split(Builder& builder, const Tensor& x, int axis, const std::vector<Expr>& sizes);
/// Pieces of `size`, of which the last may be shorter. There must be `count` of them.
std::vector<Tensor> splitEvery(Builder& builder, const Tensor& x, int axis, const Expr& size, std::int64_t count);
std::vector<Tensor> unbind(Builder& builder, const Tensor& x, int axis, std::int64_t count);

Tensor catItems(Builder& builder, const Tensor& list, int axis);
Tensor stackItems(Builder& builder, const Tensor& list, int gap);
Tensor unbindIntoItems(Builder& builder, const Tensor& x, int axis);
/// `sizes` is an `int` for each item, or a tensor of them.
Tensor splitIntoItems(Builder& builder, const Tensor& x, int axis, const Operand& sizes);

} // namespace tileroll::ir
