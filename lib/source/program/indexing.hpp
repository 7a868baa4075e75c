// x[index], x[index] = value, and gathers.
#pragma once

#include "program/map.hpp"

namespace tileroll::ir {

/// What is left out is no expression.
struct Slice {
    Expr start{};
    Expr stop{};
    Expr step{};
};
struct NewAxis {};
struct Ellipsis {};
/// An Expr is an `int`.
using Subscript = std::variant<Expr, Slice, NewAxis, Ellipsis, Tensor>;

Tensor getItem(Builder& builder, const Tensor& x, const std::vector<Subscript>& index);
/// A new value: `x` with the indexed elements replaced.
Tensor setItem(Builder& builder, const Tensor& x, const std::vector<Subscript>& index, const Operand& value);
/// The same, but adds every element of `value`, also where the index, which has a tensor, repeats.
Tensor addToItem(Builder& builder, const Tensor& x, const std::vector<Subscript>& index, const Operand& value);

Tensor gather(Builder& builder, const Tensor& x, int axis, const Tensor& picks);
/// The same for positions that are known to be inside the axis.
Tensor gatherInside(Builder& builder, const Tensor& x, int axis, const Tensor& picks);

} // namespace tileroll::ir
