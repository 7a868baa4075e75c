// Stores of one launch share a section when their axes can be paired so that they share reads or reductions:
//
//     for i, j: y[i, j] = f(x[i, j])
//     for a, b: z[a, b] = f(x[b, a])        for i, j: v = f(x[i, j]); y[i, j] = v; z[j, i] = v
#pragma once

#include "sections/draft.hpp"

namespace tileroll::sections {

/// No merge makes a section need a condition that its parts did not.
std::vector<Draft> mergeDrafts(std::vector<Draft> drafts);

} // namespace tileroll::sections
