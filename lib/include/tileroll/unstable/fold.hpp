// Not yet stable.
//
// A fold reduces many terms to one value, through a state that is a tuple. Its rule has four parts:
//
//     state = init                  for argmax:  (best, place) = (-inf, nowhere)
//     state = step(state, terms)                 the better of that and (x, i)
//     state = merge(state, state)                the better of the two
//     value = finish(state)                      place
//
// Transforms know nothing else of it. Because states merge, lanes, work-items and workgroups can each fold a share of
// the terms. A reduction's merge gives the same bits whichever way round its operands are, so all who share one agree.
#pragma once

#include <tileroll/unstable/expression.hpp>

namespace tileroll {

enum class ReduceKind : std::uint8_t {
    // The state is one value. Programs reduce only by these, until lowering puts the next in place of two passes.
    Sum,
    Max,
    Min,
    Prod,
    /// Of terms (x, i), the least i at which x is greatest, or least. A NaN counts as either.
    ArgMax,
    ArgMin,
    /// The sum of exp(x - max(x)).
    ShiftedExpSum,
    /// The sum of (x - mean(x))^2.
    SquaredDeviations,
    // These serve scans. Each term is a state, and the first operand of a merge has the earlier terms.
    /// Of terms (x, i), the greatest or least x and the last i that has it. A NaN counts as either.
    LastMax,
    LastMin,
    /// The composition of the steps h -> a * h + b, from terms (a, b).
    Linear,
    /// Of terms (x, 1): the greatest x, and the sum of exp(x - that).
    LogSumExp,
};

using FoldState = std::vector<Expr>;

/// Another way to the state of a block of terms, with less arithmetic than `step`: two passes of plain folds. The first
/// is of the first term.
struct TwoPasses {
    ReduceKind first;
    ReduceKind second;
    Expr (*secondTerm)(const std::vector<Expr>& terms, const Expr& first);
    FoldState (*state)(const Expr& first, const Expr& second);
};

struct FoldRule {
    std::string_view name;
    /// What the parts of a state of several are called.
    std::vector<std::string_view> parts;
    /// On floats, its bits depend on the order of the terms.
    bool rounds;
    /// For terms of this type, which may be narrower than the one that they are computed in.
    FoldState (*init)(DataType type);
    FoldState (*step)(const FoldState& state, const std::vector<Expr>& terms);
    FoldState (*merge)(const FoldState& a, const FoldState& b);
    Expr (*finish)(const FoldState& state);
    std::optional<TwoPasses> twoPasses{};
};

const FoldRule& ruleOf(ReduceKind kind);

/// The merge of a fold whose state is one value.
Expr combine(ReduceKind kind, const Expr& a, const Expr& b);
/// The operation that `combine` applies.
Op operationOf(ReduceKind kind);
/// a * b + sum, with one rounding if they are floats.
Expr multiplyAdd(const Expr& a, const Expr& b, const Expr& sum);

} // namespace tileroll
