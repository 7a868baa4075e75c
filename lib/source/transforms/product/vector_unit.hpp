// How a thread with SIMD registers multiplies. Each lane adds the product of two words to its sum. A word is one value,
// or where the processor has a dot instruction, two 16-bit values that are neighbours along the depth. All else treats
// a word as it would an f32.
#pragma once

#include "transforms/block.hpp"

#include <string>

namespace tileroll {
struct VectorUnit {
    VectorUnit(const KernelGraph& graph, DataType left, DataType right, DataType sumType);

    /// Of a staged factor.
    DataType wordType() const { return group == 1 ? sum : DataType::I32; }
    /// sums + left * right, for each value in a word.
    Expr multiplyAdd(const Expr& left, const Expr& right, const Expr& sums) const;
    /// A word in each lane, from `group` vectors. Floats that are wider than the factors are rounded.
    Expr wordsFrom(const std::vector<Expr>& values) const;
    /// The rows and columns of sums to keep in registers, where there are never more than `columns`.
    std::array<int, 2> blockFor(std::int64_t columns) const;

    DataType sum;
    DataType factor;
    /// The values in a word.
    int group = 1;
    int lanes;
    int registers;
    /// The prelude's; empty for a multiply-add.
    std::string instruction{};
};

/// Loops over blocks of sums that stay in registers for the whole depth.
Block expandForVectors(KernelGraph& graph, const op::Dot& dot);
} // namespace tileroll
