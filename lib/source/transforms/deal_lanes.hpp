// On the CPU, keeps a path's values "dealt": the even lanes of a vector first, and then the odd ones. Neighbouring bf16
// lanes share a word, so a shift and a mask then widen them, where the natural order takes slow shuffles. Arithmetic
// does not care, and anything else is permuted on its way in and out: the transform applies where that is rare.
#pragma once

#include <tileroll/unstable/transform.hpp>

namespace tileroll {

std::unique_ptr<Transform> makeDealLanes();

} // namespace tileroll
