// PyTorch's cumulative functions.
#pragma once

#include "program/map.hpp"

namespace tileroll::ir {

/// cumsum or cumprod.
Tensor runningTotal(Builder& builder, const Tensor& x, int axis, ReduceKind kind);
/// cummax or cummin: the values, and their places.
std::pair<Tensor, Tensor> runningExtreme(Builder& builder, const Tensor& x, int axis, ReduceKind kind);
Tensor logCumSumExp(Builder& builder, const Tensor& x, int axis);
/// h[t] = a[t] * h[t - 1] + b[t], from 0, along that `dim` of the two's common shape.
Tensor linearScan(Builder& builder, const Operand& a, const Tensor& b, std::int64_t dim);

} // namespace tileroll::ir
