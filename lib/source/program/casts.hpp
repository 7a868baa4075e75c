// Changes of type, and tensors made from scalars.
#pragma once

#include "program/map.hpp"

namespace tileroll::ir {

/// As torch.finfo.
struct FloatLimits {
    double max;
    double tiny;
    double eps;
};
FloatLimits limitsOf(DataType type);
/// The nearest number with the precision of a narrow float, however large.
double nearestIn(DataType type, double value);

/// `x.dtype`.
ElementType elementTypeOf(const Builder& builder, const Tensor& x);

/// `x.to(type)`, which rounds.
Tensor castTo(Builder& builder, const Tensor& x, const ElementType& type);
/// `seed` is an `int` or an integer tensor without axes.
Tensor castStochastically(Builder& builder, const Tensor& x, const ElementType& type, const Operand& seed);
/// What `+=` does to its result: a narrow float takes the type without being rounded.
Tensor keepType(Builder& builder, const Tensor& x, DataType type);
/// What becomes of a number that would round to 0 or pass the type's largest.
enum class OutOfRange : std::uint8_t { Rounds, Stays };
/// A Python number that is compared with `x` or takes the place of its elements, rounded to their narrow float type.
/// Anything else comes back as it is.
Operand asElementOf(const Builder& builder, const Tensor& x, const Operand& number, OutOfRange outOfRange);
/// `x.view(type)`.
Tensor reinterpret(Builder& builder, const Tensor& x, DataType type);

/// One scalar everywhere, or one for each element in row-major order.
Tensor fromScalars(Builder& builder, const Shape& shape, const std::vector<Expr>& scalars,
                   std::optional<ElementType> type);
Tensor arange(Builder& builder, const Expr& start, const Expr& end, const Expr& step, std::optional<ElementType> type);

/// `choices[k]` where `starts[k] <= position < starts[k + 1]`, by a balanced tree of selects.
Expr choose(const Expr& position, std::span<const Expr> starts, std::span<const Expr> choices);

} // namespace tileroll::ir
