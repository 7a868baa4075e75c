// Tiles a section that reduces. A tile is some rows, which are the points of the section's own axes.
//
// On a GPU the work-items form a rectangle of rows by positions in a row. The plan picks its shape from the row's
// length, so one path serves rows that share a wave and rows that fill a workgroup. Whichever side is contiguous in
// memory gets neighbouring work-items and the vector lanes.
//
// Where several passes go through each row, a further path, `held`, takes the rows that fit the work-items' registers.
// It has no loops, so that ReuseLoads can read them once.
//
// Where nothing follows the reduction but its epilogue, a long row is also cut into chunks: see partial_results.hpp.
#pragma once

#include <tileroll/unstable/transform.hpp>

namespace tileroll {

std::unique_ptr<Transform> makeTileReductions();

} // namespace tileroll
