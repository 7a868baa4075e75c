// What every elementwise operation needs: PyTorch's type promotion, conversions and broadcasting.
#pragma once

#include "expression/numbers.hpp"
#include "program/builder.hpp"

namespace tileroll::ir {

/// A tensor or a scalar.
using Operand = std::variant<Tensor, Expr>;
using Elements = std::vector<Expr>;

std::string describe(const Operand& operand);

inline bool isInteger(DataType type) {
    return !isFloat(type) && type != DataType::Bool;
}
/// Tensors of 8-bit floats take part in arithmetic as f32.
inline DataType arithmeticType(DataType type) {
    return isFloat(type) && sizeOf(type) == 1 ? DataType::F32 : type;
}

/// torch.promote_types.
DataType promote(DataType a, DataType b);
/// torch.result_type: tensors without axes, and below them scalars, count only if they are of a higher kind.
DataType resultType(const std::vector<Operand>& operands);

/// An element of a value of `type`, in its compute type. Integers wrap or saturate; narrow floats are not rounded.
Expr convert(DataType type, const Expr& element);
/// The same, and rounds.
Expr roundTo(DataType type, const Expr& element);

/// Applies `formula` to an element of each tensor, broadcast to `shape`, and to the scalars themselves.
Tensor mapOver(Builder& builder, const Shape& shape, const std::vector<Operand>& operands, DataType type,
               const std::function<Expr(const Elements&)>& formula);
/// The same over the operands' common shape.
Tensor map(Builder& builder, const std::vector<Operand>& operands, DataType type,
           const std::function<Expr(const Elements&)>& formula);

/// `x` as a list: the same tensor for every item, unless it is one already.
Tensor asList(Builder& builder, const Tensor& x);

} // namespace tileroll::ir
