// A narrow float is computed as an f32, and the way back loses the payload of a NaN. Where an element is only moved, by
// a view, a gather or a select, it goes from its load to its store in its own type.
#pragma once

#include "program/program.hpp"

namespace tileroll::sections {

/// For each value, whether it is a narrow float whose elements are all those of inputs, or constants of its type.
std::vector<bool> findMoves(const ir::Program& program);

/// `value` cast to a narrow float, in the branches of its selects where one of them has that type already.
/// A cast to f8e5m2 saturates, and a move of one keeps an infinity.
Expr narrowed(DataType type, const Expr& value, bool keepsInfinity = false);

} // namespace tileroll::sections
