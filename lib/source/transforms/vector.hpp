// Transforms that turn the innermost loops into straight-line code on vectors.
#pragma once

#include <tileroll/unstable/transform.hpp>

namespace tileroll {

/// Ends a serial loop at the last iteration that can have an effect, so that a tile of 4,096 with 5 elements costs 5.
///
///     for k < 512, for lane < 8:  if 8 * k + lane < n: ...     ->     for k < min(512, ceil(n / 8)), ...
std::unique_ptr<Transform> makeTrimLoops();

/// Gives each unrolled or vectorised block two versions: one for where all of it is inside the tensors, with no guards
/// for tile edges, and the original for the rest. On the CPU the loop around the block is cut in two as well.
///
/// On a GPU, transposing tiles of vectors and held rows keep their one guarded version. Many of them have an edge, and
/// a wave whose work-items take both versions waits for memory twice.
std::unique_ptr<Transform> makeSplitFullFromEdge();

/// Replaces a vectorised loop by operations on vectors. An access that is contiguous along the lanes becomes one wide
/// access, with its guard turned into a range of lanes; any other becomes an access per lane. Indices never become
/// vectors.
///
/// A wide access on a GPU must be aligned. What the plan can check of that, the path assumes. Where that leaves
/// no vector cut short, a guard holds for all of its lanes or for none.
std::unique_ptr<Transform> makeVectorise();

/// Writes out unrolled loops, with the loads of all iterations first, so that they are in flight together. The
/// iterations touch different elements of any tensor that they write, which makes that order safe.
std::unique_ptr<Transform> makeUnroll();

/// On the CPU, makes vectors of the single loads, or stores, that together cover a run of memory. `vectorise` leaves
/// such accesses wherever the step is not 1: the channels of pixels, pairs, flips. Loads may overlap, as windows do,
/// or leave short gaps.
std::unique_ptr<Transform> makeMergeAccesses();

/// On the CPU, takes a vector that is built from the lanes of others from shuffles instead: the columns of a square,
/// or the channels of pixels. See vector/lane_layout.hpp.
std::unique_ptr<Transform> makeShuffleLanes();

/// Where one register holds 16 floats, replaces the arithmetic on a 4-bit integer by a table of its 16 results, which
/// one instruction looks up. A group of packed weights then shares the work of converting and scaling, with the same
/// bits.
///
///     (f32(w & 15) - 8) * scale     ->     look_up((f32([0, 1, ..., 15]) - 8) * scale, w)
std::unique_ptr<Transform> makeLookUpNibbles();

/// On the CPU, keeps a path's values "dealt": the even lanes of a vector first, and then the odd ones. Neighbouring
/// bf16 lanes share a word, so a shift and a mask then widen them, where the natural order takes slow shuffles.
/// Arithmetic does not care, and anything else is permuted on its way in and out: the transform applies where that is
/// rare.
std::unique_ptr<Transform> makeDealLanes();

} // namespace tileroll
