// On a GPU, has an elementwise section also reduce the tensors that it reads, so that they are read once:
//
//     for i, j:  m = max(m, abs(x[i, j]))                 for some tiles, for i, j in the tile:
//     for i, j:  y[j, i] = f8(x[i, j])            ->          y[j, i] = f8(x[i, j]);  m = max(m, abs(x[i, j]))
//
// Each run of tiles is one chunk of the total: see partial_results.hpp. Only totals whose order cannot matter are
// fused, and only into a section's first path. For the items that take another, the reduction's own section runs.
#pragma once

#include <tileroll/unstable/transform.hpp>

namespace tileroll {

std::unique_ptr<Transform> makeFuseTotals();

} // namespace tileroll
