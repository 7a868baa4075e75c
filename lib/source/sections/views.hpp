// Which elements of its operands an element of a value is made from.
#pragma once

#include "sections/terms.hpp"

namespace tileroll::sections {

constexpr std::int64_t mostUnrolledTerms = 4;

template <class Operation>
bool is(const ir::Value& value) {
    return std::holds_alternative<Operation>(value.operation);
}

/// Gives an operand's element, by the operand's position.
using OperandAt = std::function<Expr(std::size_t)>;

/// A Map's body or a Reindex's index, at `index`. Operands that a constant condition rules out are never asked for.
Expr instantiate(const Expr& e, const Index& index, const OperandAt& operandAt);

/// A Permute, a Reshape, or a Reindex that is no gather.
bool isView(const ir::Value& value);
/// The index into the first operand of a view or a gather. What a gather reads from memory is clamped into the axis.
Index sourceIndex(const ir::Program& program, const ir::Value& value, const Index& index,
                  const OperandAt& operandAt = {});

/// The extents over which a Reduce or a Product sums.
std::vector<Expr> reducedExtents(const ir::Program& program, const ir::Value& value);
/// Whether a Reduce or a Product is so short that it is written out term by term.
bool isUnrolled(const ir::Program& program, const ir::Value& value);
/// Whether all of it is computed in one go, so that inlining stops there: a join, a scan, a scatter, a sort, a search,
/// or a sum that is not written out.
bool isComputedWhole(const ir::Program& program, const ir::Value& value);
/// Every index into constant extents, in row-major order.
std::vector<Index> pointsOf(std::span<const Expr> extents);
/// The index into an operand of a Reduce or a Product, for one of the terms of the element at `index`.
Index termIndex(const ir::Value& value, std::size_t operand, Index index, const Index& reduced);

/// Whether it is costly, or its bits depend on the order of its terms.
bool mustBeComputedOnce(const ir::Value& value);

} // namespace tileroll::sections
