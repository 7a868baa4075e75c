// On the CPU, keeps on the stack what one pass through a row computes at some cost, and a later one needs again:
//
//     for j:  sum += exp(x[j] - m)             for j:  kept[j] = exp(x[j] - m);  sum += kept[j]
//     for k:  y[k] = exp(x[k] - m) / sum  ->   for k:  y[k] = kept[k] / sum
//
// Where each lane has a row of its own, a load is costly too.
#pragma once

#include <tileroll/unstable/transform.hpp>

namespace tileroll {

std::unique_ptr<Transform> makeKeepRowValues();

} // namespace tileroll
