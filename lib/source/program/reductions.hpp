// PyTorch's reductions and `@`. The reduced `axes` stay, with size 1.
#pragma once

#include "program/map.hpp"

namespace tileroll::ir {

using Axes = std::vector<int>;

/// The type in which sums and products of a type are given.
inline DataType totalType(DataType type) {
    return isFloat(type) ? arithmeticType(type) : DataType::I64;
}

Tensor sum(Builder& builder, const Tensor& x, const Axes& axes);
Tensor prod(Builder& builder, const Tensor& x, const Axes& axes);
Tensor mean(Builder& builder, const Tensor& x, const Axes& axes);
Tensor variance(Builder& builder, const Tensor& x, const Axes& axes, const Expr& correction);
Tensor norm(Builder& builder, const Tensor& x, const Axes& axes, const Expr& p);
/// amax or amin; on bools, any or all.
Tensor extreme(Builder& builder, const Tensor& x, const Axes& axes, ReduceKind kind);
/// argmax or argmin.
Tensor placeOfExtreme(Builder& builder, const Tensor& x, int axis, ReduceKind kind);
Tensor logSumExp(Builder& builder, const Tensor& x, const Axes& axes);
Tensor softmax(Builder& builder, const Tensor& x, const Axes& axes);
Tensor logSoftmax(Builder& builder, const Tensor& x, const Axes& axes);

DataType productType(const Tensor& a, const Tensor& b);
Tensor matmul(Builder& builder, const Tensor& a, const Tensor& b);

} // namespace tileroll::ir
