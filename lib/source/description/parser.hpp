// The syntax of `compute`, a subset of Python, and of the declarations of inputs.
#pragma once

#include "description/source.hpp"

#include <tileroll/arguments.hpp>

#include <optional>

namespace tileroll::language {

struct Syntax {
    enum class Kind : std::uint8_t {
        Number,
        /// From 2^63 to 2^64 - 1. `number` has its bits.
        Unsigned,
        String,
        Name,
        None,
        Ellipsis,
        /// `text` of the one child.
        Attribute,
        /// The function, then its arguments.
        Call,
        /// An argument `text=child`.
        Keyword,
        Starred,
        /// The value and the index.
        Subscript,
        /// Start, stop and step, each of which may be None.
        Slice,
        /// A tuple, or a list if `text` is "[".
        Tuple,
        /// `text` on one child or two: "+", "<=", "and", "not".
        Operator,
        /// The condition, then both branches.
        Conditional,
        /// The targets, then the value.
        Assignment,
        /// The target and the value of `text=`.
        Update,
        /// Statements.
        Block,
        /// The function `text`: a Name or a Keyword for each parameter, then a Block.
        Definition,
        /// The target, what it runs through, and a Block.
        For,
        /// The condition, then a Block for each branch.
        If,
        Return,
    };

    Kind kind;
    /// In the source.
    std::size_t offset = 0;
    std::string text{};
    std::vector<Syntax> children{};
    Scalar number{};
    int height = 1;
};

/// An expression that stands alone is returned too, for a better message.
std::vector<Syntax> parseStatements(const Source& source, const Excerpt& excerpt);
Syntax parseExpression(const Source& source, const Excerpt& excerpt);

/// `list f32|f16[*S, 2 * D]`, `float = 1e-3`
struct Declaration {
    std::size_t offset = 0;
    bool isList = false;
    /// For a scalar: F64, I64 or Bool.
    std::vector<DataType> types{};
    /// None for a scalar.
    std::optional<std::vector<Syntax>> sizes{};
    std::optional<Syntax> defaultValue{};
};

Declaration parseDeclaration(const Source& source, const Excerpt& excerpt);

/// The bits of a decimal integer from 2^63 to 2^64 - 1, which a seed may be.
std::optional<std::int64_t> parseUnsigned(std::string_view text);

/// The names of types, for suggestions.
const std::vector<std::string>& typeNames();

} // namespace tileroll::language
