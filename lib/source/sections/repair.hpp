// The terms of a sum along the keys often need another reduction along them, so that the keys would be visited twice.
// Factors that are the same for every key can move out of the sum. So can the shift of an exponential, if it follows
// from the maximum m of the exponent:
//
//     sum(r * exp(s - c) * g)   =   r * exp(m - c) * sum(exp(s - m) * g)
//
// What is left needs no finished reduction. It is taken with the greatest s so far, and repaired by a factor whenever
// that rises: the fold LogSumExp. Softmax, its sum, logsumexp, sinks and dropout are all cases of this one rule.
#pragma once

#include "tileroll/unstable/expression.hpp"

#include <functional>

namespace tileroll::sections {
struct RepairedSum {
    /// The terms are exp(exponent - its maximum) * weight. No exponent: they are the weight.
    Expr weight;
    Expr exponent{};
    /// Where it fails, the original term is zero whatever its row values are.
    Expr counts = boolean(true);
    /// The original sum, from that of the new terms and the exponent's maximum.
    std::function<Expr(const Expr& sum, const Expr& top)> original = [](const Expr& sum, const Expr&) { return sum; };
};

struct SumAlongKeys {
    Expr key;
    /// Whether a node is a row value: the result of a reduction along the keys.
    std::function<bool(const Expr&)> isRowValue;
    /// Whether a row value is a maximum over all these terms, and perhaps others.
    std::function<bool(const Expr& rowValue, const Expr& terms)> isMaximumOf;
    /// The type to which the terms will be rounded anyway.
    DataType rounded;
};

/// Where the rule does not apply, the weight is the term as it is, and its row values must be known beforehand.
RepairedSum repair(const SumAlongKeys& sum, const Expr& term);
} // namespace tileroll::sections
