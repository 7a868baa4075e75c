// A rule for each operation of a Program.
#pragma once

#include "gradients/views.hpp"

#include <optional>

namespace tileroll::gradients {
/// One value of the forward pass, with the tensors that stand for it and its operands in the backward pass.
struct Step {
    const ir::Value& value;
    Tensor result;
    std::vector<Tensor> operands;
    /// Of the result.
    Tensor gradient;
    /// By operand: whether it is attention's scores, or made from them element by element.
    std::vector<bool> isWeights;
};

/// The gradient that a step sends to a float operand, in its shape; nothing for 0. It is a list if the step's is.
std::optional<Tensor> gradientOfOperand(Builder& builder, const Step& step, int operand);
} // namespace tileroll::gradients
