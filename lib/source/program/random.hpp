// Random numbers are a formula of the seed, the item, the call's number in the program and the element's logical index.
// So they fuse like any arithmetic, and no target or schedule changes them.
#pragma once

#include "program/casts.hpp"

namespace tileroll::ir {

/// Checks the seed, an `int` or an integer tensor without axes. Gives the item that the draws depend on.
Expr prepareToDraw(Builder& builder, const Shape& shape, bool perItem, const Operand& seed);
/// 32 bits for a stochastic rounding.
Expr roundingBits(const Expr& seed, const Expr& item, const Expr& index);

/// What a call says of the tensor that it draws.
struct Draw {
    Shape shape;
    bool perItem;
    Operand seed;
};

/// From 0 to below 1.
Tensor uniform(Builder& builder, const Draw& draw, const ElementType& type);
Tensor normal(Builder& builder, const Draw& draw, const ElementType& type);
/// From `low` to below `high`.
Tensor uniformIntegers(Builder& builder, const Draw& draw, const Expr& low, const Expr& high);
Tensor dropout(Builder& builder, const Tensor& x, const Expr& chance, const Operand& seed);

} // namespace tileroll::ir
