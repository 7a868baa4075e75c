// Which keys can change the folds of a row. A key cannot where a select makes its exponent -inf, or its term 0, in
// every fold. Comparisons that are linear in the key become bounds, whatever else they read:
//
//     where((j <= i) & (i - j < window) & (j < length[b]), s, -inf)       i - window + 1 <= j < min(i + 1, length[b])
#pragma once

#include "transforms/attention/attention_nest.hpp"

namespace tileroll {
struct KeyMask {
    KeyMask(const KernelGraph& graph, const AttentionNest& nest);

    /// A key counts only from each of `firsts` on, and before each of `ends`. None of them depends on the key.
    std::vector<Expr> firsts;
    std::vector<Expr> ends;
    /// Within those bounds, each of these parts of the terms has the constant value that it maps to.
    Substitution settled;
    /// What else a key needs to count, as far as that is known without its score.
    Expr rest = boolean(true);
};
} // namespace tileroll
