// Transforms that cut elementwise and transposing sections into tiles.
#pragma once

#include <tileroll/unstable/transform.hpp>

namespace tileroll {

/// Tiles a section whose loads and stores are contiguous along different axes. Each side's direction is a run of axes
/// that are contiguous on that side, fused, so that a short axis such as a 3 x 3 filter still gives long accesses:
///
///     for o, i, h, w:  y[i, h, w, o] = x[o, i, h, w]     ->     tile numbers o_tile, i_h_w_tile
///                                                               for i_h_w_in < 64, for o_in < 64
///
/// All other axes become tile numbers. On a GPU the path assumes that neither direction is very short.
std::unique_ptr<Transform> makeTileTranspositions();

/// Tiles whatever no other transform has tiled, as independent elements.
///
/// On a GPU all axes are fused into one run of vectors, so that every work-item is busy however short the rows are:
///
///     for i < M, for j < N    ->    tile number t;  for v < 1024, for lane < 4:  (i, j / 4) = Tile(1024 * t + v)
///
/// On the CPU a tile is a block of rows by columns that suits the cache, and the plan picks the number of rows.
std::unique_ptr<Transform> makeTileElements();

/// Drops a path that exists only to transpose without vectors, where tiling found nothing to transpose. The plain path
/// after it then does the same work.
std::unique_ptr<Transform> makeDropRedundantPaths();

/// Cuts a transposing tile into two nests, each running along the direction in which its accesses are contiguous:
///
///     for b, for a:  y[b, a] = f(x[a, b]) + z[b, a]      ->      for a, for b:  tile[b, a] = f(x[a, b])
///                                                                for b, for a:  y[b, a] = tile[b, a] + z[b, a]
///
/// All that depends only on the first nest's loads is computed there, where conditions on `a` are uniform. On a GPU the
/// tile is in shared memory, with rows padded against bank conflicts. On the CPU it is on the stack, and is filled
/// through square blocks of registers, which ShuffleLanes turns into shuffles.
std::unique_ptr<Transform> makeStageThroughShared();

/// Gives each loop of a path a name of its own, by which a directive can pick it: a second `i_in` becomes `i_in_2`.
std::unique_ptr<Transform> makeNameLoops();

} // namespace tileroll
