// Softmax, variance and argmax each reduce a row twice, the second time with the result of the first. That is the
// faster way while the row stays in registers or the nearest cache. A longer row would be read from memory twice, so
// the second reduction becomes a fold that needs nothing from the first, and both then share one pass:
//
//     sum(exp(x - c)), where c follows from amax(x)     ->   ShiftedExpSum(x) * exp(amax(x) - c)
//     sum((x - mean(x))^2)                              ->   SquaredDeviations(x - the row's first x)
//     amin(where(x == amax(x), position, nowhere))      ->   ArgMax(x, position)
//
// These are found in the Program, so they serve a formula that is written out as well as the function of that name.
#pragma once

#include "program/program.hpp"

namespace tileroll::ir {

/// Rewrites the reductions whose number of terms `isLong` accepts. The values are numbered in the same way whichever
/// those are.
Program withOnePassFolds(const Program& program,
                         const std::function<bool(ValueId reduction, const Expr& terms)>& isLong);

/// For the first of argmax's two passes: an element's position along `axis` if it is the `best`, else the largest i64.
Expr placeIfBest(const Expr& element, const Expr& best, int axis);

} // namespace tileroll::ir
