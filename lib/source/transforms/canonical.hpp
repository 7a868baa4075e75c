// Transforms that put a section's loops into one normal form, before anything is tiled.
#pragma once

#include <tileroll/unstable/transform.hpp>

namespace tileroll {

/// Has a sum of products add each with one rounding. Skipping this also keeps lowering from fusing a * b + c in the
/// Program: see program/multiply_adds.hpp.
std::unique_ptr<Transform> makeFuseMultiplyAdds();

/// An assignment to a slice of a tensor in place stores the rest of it too, unchanged. This leaves the rest alone, so
/// that appending to a cache costs what is appended:
///
///     for s < S:  c[s] = p <= s < p + T ? k[s - p] : c[s]      ->      for t < T:  c[p + t] = k[t]
std::unique_ptr<Transform> makeNarrowToSlices();

/// Orders each nest so that its heaviest access walks through memory: stores where there are any, else loads.
std::unique_ptr<Transform> makeOrderLoops();

/// Fuses neighbouring loops that are contiguous in every access, so that x[M, N] + y[M, N] is one loop of M * N with
/// one tail. Axes that a value or a guard looks at stay apart, since finding them again would take a division per lane.
std::unique_ptr<Transform> makeMergeAxes();

} // namespace tileroll
