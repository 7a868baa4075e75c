// Writes through tensors of indices.
#pragma once

#include "program/map.hpp"

#include <optional>

namespace tileroll::ir {

/// Integer tensors of one shape, each with the axis that it indexes.
using Picks = std::vector<std::pair<Tensor, int>>;

void requireIntegers(const Tensor& picks);
/// What `gather` and `scatter` ask of their index: the axes of `x`, and but for `axis` none longer.
void requireFits(Builder& builder, const Tensor& x, int axis, const Tensor& picks, const Builder::Message& context);
/// Whether an element of an index is inside an axis.
Expr isWithin(const Expr& pick, const Expr& size);

/// Writes `source`, which is a number or has the shape of the picks. `index` gives the axes that they do not.
Tensor scatter(Builder& builder, const Tensor& x, const Picks& picks, std::vector<Expr> index, const Operand& source,
               std::optional<ReduceKind> combine);

/// PyTorch's `reduce` and `include_self`.
struct Combination {
    std::optional<ReduceKind> kind{};
    bool isMean = false;
    bool includesSelf = true;
};

/// scatter, scatter_add and scatter_reduce.
Tensor scatterAlong(Builder& builder, const Tensor& x, int axis, const Tensor& picks, const Operand& source,
                    const Combination& how);
/// index_copy, index_add and index_reduce.
Tensor scatterSlices(Builder& builder, const Tensor& x, int axis, const Tensor& picks, const Operand& source,
                     const Combination& how);

} // namespace tileroll::ir
