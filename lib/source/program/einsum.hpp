#pragma once

#include "program/map.hpp"

namespace tileroll::ir {

/// Contracts the operands in pairs, from the left, each pair as one matrix product.
Tensor einsum(Builder& builder, std::string_view equation, const std::vector<Tensor>& operands);

} // namespace tileroll::ir
