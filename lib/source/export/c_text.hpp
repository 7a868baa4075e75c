// Types and constants, as exported host code spells them.
#pragma once

#include <tileroll/unstable/expression.hpp>

namespace tileroll {

/// The type in C: "int64_t".
std::string_view cTypeOf(Type type);
/// A constant as C++, and text as a string literal.
std::string literalOf(const Expr& constant);
std::string literalOf(std::string_view text);

} // namespace tileroll
