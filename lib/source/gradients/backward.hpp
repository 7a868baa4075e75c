// Reverse-mode differentiation, from Program to Program.
#pragma once

#include "program/program.hpp"

namespace tileroll::gradients {
struct Passes {
    /// The program, with an output more for each costly value that the backward pass reads.
    ir::Program forward;
    /// Its tensor inputs are the program's, then the gradient of each float output, then those values. Its outputs are
    /// the gradients that were asked for, in that order.
    ir::Program backward;
};

enum class CostlyValues : std::uint8_t { Keep, ComputeAgain };

/// No `inputs` stand for all the float tensors. Throws Error.
Passes differentiate(const ir::Program& program, const std::vector<std::string>& inputs, CostlyValues costly);
} // namespace tileroll::gradients
