// Replaces a vectorised loop by operations on vectors. An access that is contiguous along the lanes becomes one wide
// access, with its guard turned into a range of lanes; any other becomes an access per lane. Indices never become
// vectors.
//
// A wide access on a GPU must be aligned. What the plan can check of that, the path assumes. Where that leaves
// no vector cut short, a guard holds for all of its lanes or for none.
#pragma once

#include <tileroll/unstable/transform.hpp>

namespace tileroll {

std::unique_ptr<Transform> makeVectorise();

} // namespace tileroll
