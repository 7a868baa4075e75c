// The way back through slices, broadcasts, windows and gathers. A scatter would serve for all, but it fuses with
// little and its sums have no fixed order. So wherever the index can be solved, each source element reads its terms.
#pragma once

#include "program/map.hpp"

namespace tileroll::gradients {
using ir::Builder;
using ir::Shape;
using ir::Tensor;

/// A Map over `shape` that has only those of `operands`, all of that shape, that `body` names.
Tensor mapOf(Builder& builder, const Shape& shape, DataType type, const Expr& body, const std::vector<Tensor>& operands,
             bool perItem);

/// `index` with every Operand variable's number raised by `by`.
std::vector<Expr> withOperandsShifted(std::vector<Expr> index, int by);

/// A tensor of `shape` in which each element is the sum of those of `gradient` that a Reindex read from there.
/// `picks` are the operands of that Reindex but the first. Where the pieces of one tensor were made a list and `joins`
/// is set, the result is one tensor too.
Tensor sumAtSources(Builder& builder, const Tensor& gradient, const Shape& shape, std::vector<Expr> index,
                    const std::vector<Tensor>& picks, bool joins);
} // namespace tileroll::gradients
