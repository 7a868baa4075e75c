// Operations that move elements without changing them.
#pragma once

#include "program/builder.hpp"

namespace tileroll::ir {

// The three kinds of view. Each gives `x` itself where it would change nothing.

Tensor permute(Builder& builder, const Tensor& x, const std::vector<int>& order);
/// `shape` is known to have as many elements.
Tensor withShape(Builder& builder, const Tensor& x, const Shape& shape);
Tensor reindex(Builder& builder, const Tensor& x, const Shape& shape, std::vector<Expr> index);

/// The shape of an elementwise result. `broadcastTo` checks that each operand fits it.
Shape commonShape(const Shape& a, const Shape& b);
Tensor broadcastTo(Builder& builder, const Tensor& x, const Shape& shape, const Builder::Message& context);
/// Like `broadcastTo`, but every size must be equal.
Tensor conformTo(Builder& builder, const Tensor& x, const Shape& shape, const Builder::Message& context);
/// `length` elements of an axis, from `start`.
Tensor narrow(Builder& builder, const Tensor& x, int axis, const Expr& start, const Expr& length);
Tensor insertAxis(Builder& builder, const Tensor& x, int gap);
/// The axes have size 1.
Tensor dropAxes(Builder& builder, const Tensor& x, const std::vector<int>& axes);

// PyTorch's functions of these names.

Tensor reshape(Builder& builder, const Tensor& x, Shape shape);
Tensor flatten(Builder& builder, const Tensor& x, std::int64_t firstDim, std::int64_t lastDim);
Tensor unflatten(Builder& builder, const Tensor& x, int axis, const Shape& sizes);
Tensor transpose(Builder& builder, const Tensor& x, int first, int second);
Tensor squeeze(Builder& builder, const Tensor& x, const std::vector<int>& axes);
Tensor expand(Builder& builder, const Tensor& x, Shape shape);
Tensor flip(Builder& builder, const Tensor& x, const std::vector<int>& axes);
Tensor roll(Builder& builder, const Tensor& x, const Expr& shift, int axis);

/// Each element of `axis` so many times in a row; or, if not `interleaved`, the whole axis so many times.
Tensor repeat(Builder& builder, const Tensor& x, int axis, const Expr& count, bool interleaved);

} // namespace tileroll::ir
