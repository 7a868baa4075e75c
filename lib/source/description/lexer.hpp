// Cuts Python text into tokens.
#pragma once

#include "description/source.hpp"

#include <cstdint>
#include <optional>

namespace tileroll::language {

struct Token {
    enum class Kind : std::uint8_t { Name, Number, String, Symbol, EndOfStatement, End };

    Kind kind;
    /// Part of the excerpt. A string is without its quotes.
    std::string_view text;
    /// In the source.
    std::size_t offset;
    /// For the first of a line, its column. Only blocks look at it, so other statements may be indented at will.
    std::optional<std::size_t> indent{};
};

/// The last token is End. Brackets are balanced.
std::vector<Token> tokenize(const Source& source, const Excerpt& excerpt);

/// Whether `compute` could use `text` as a name.
bool isName(std::string_view text);
bool isKeyword(std::string_view text);

} // namespace tileroll::language
