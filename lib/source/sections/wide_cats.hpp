// A `cat` is a tree of selects, so each element pays for every piece, in time and in code. With many pieces it is
// better to run a loop nest for each.
#pragma once

#include "program/program.hpp"

namespace tileroll::sections {

struct WideCat {
    struct Piece {
        Expr start;
        Expr end;
        /// As a Map's, in the operands of the whole.
        Expr body;
    };

    std::size_t axis = 0;
    std::vector<Piece> pieces{};
};

/// Nothing unless `value` is a cat of more pieces than fuse well, whose sizes the plan knows.
std::optional<WideCat> asWideCat(const ir::Value& value);

} // namespace tileroll::sections
