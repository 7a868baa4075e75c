// A scan, and a scatter that combines, go through a row in order, and only their rows run side by side. Where the plan
// finds few and long rows, each is cut into chunks, so that no workgroup has to wait for another:
//
//     a scan       the total of each chunk but the last; a scan of those; then each chunk again, from its start
//     a scatter    each chunk into a copy of its own; then a reduction over the copies
//
// The number of chunks is an expression of the sizes. Where it is 1, a scan's first two launches have no tiles.
#pragma once

#include "program/program.hpp"

namespace tileroll::ir {

/// `rowsToFill` independent rows keep the whole machine busy.
Program withLongRowsInChunks(const Program& program, std::int64_t rowsToFill);
/// The axes of a Scatter's source along which no two elements go to the same place.
std::vector<int> independentAxesOf(const Scatter& scatter, int rank);

} // namespace tileroll::ir
