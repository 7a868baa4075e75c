// Decides where a * b + c becomes one operation, with one rounding. That is done once, on the Program, because a value
// may be computed in several launches, paths and passes, and must have the same bits in all of them. The compilers are
// told not to fuse anything else.
//
// A product keeps its own rounding if anything else can see it:
//
//   - it has another use, as in `v = x * s; v - v.mean()`;
//   - the addend follows a maximum or a minimum, as in `x * s - x.amax() * s`, which must be 0 at the maximum.
#pragma once

#include "program/program.hpp"

namespace tileroll::ir {

Program withMultiplyAddsFused(Program program);

} // namespace tileroll::ir
