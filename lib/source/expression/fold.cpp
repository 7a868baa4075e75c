#include <tileroll/unstable/fold.hpp>

#include <array>
#include <limits>

namespace tileroll {
namespace {

Expr floatLike(const Expr& e, double value) {
    return real(e.type().element, value);
}

/// What every value of the type is at most, or at least.
Expr furthestValue(DataType type, bool highest) {
    const double infinity = std::numeric_limits<double>::infinity();
    if (isFloat(type))
        return real(computeType(type), highest ? infinity : -infinity);
    if (type == DataType::Bool || type == DataType::U8)
        return integer(computeType(type), !highest ? 0 : type == DataType::Bool ? 1 : 255);
    const std::int64_t largest = std::numeric_limits<std::int64_t>::max() >> (64 - 8 * sizeOf(type));
    return integer(computeType(type), highest ? largest : -largest - 1);
}

template <Op Operation>
FoldRule ruleOfOneValue(std::string_view name) {
    const auto merge = [](const FoldState& a, const FoldState& b) { return FoldState{apply(Operation, {a[0], b[0]})}; };
    return {.name = name,
            .parts = {""},
            .rounds = Operation == Op::Add || Operation == Op::Mul,
            .init =
                [](DataType type) {
                    if (Operation == Op::Mul)
                        return FoldState{cast(computeType(type), 1)};
                    return FoldState{Operation == Op::Add ? zero(computeType(type))
                                                          : furthestValue(type, Operation == Op::Min)};
                },
            .step = merge,
            .merge = merge,
            .finish = [](const FoldState& state) { return state[0]; }};
}

using Terms = std::vector<Expr>;

Expr isNan(const Expr& x) {
    return isFloat(x.type().element) ? apply(Op::NotEqual, {x, x}) : boolean(false);
}

template <bool Greatest>
FoldRule ruleOfPlace(std::string_view name) {
    const auto merge = [](const FoldState& a, const FoldState& b) {
        const auto isNoWorse = [&](const Expr& x, const Expr& y) {
            return (Greatest ? lessEqual(y, x) : lessEqual(x, y)) | isNan(x);
        };
        const Expr takesB = isNoWorse(b[0], a[0]) & (logicalNot(isNoWorse(a[0], b[0])) | less(b[1], a[1]));
        return FoldState{select(takesB, b[0], a[0]), select(takesB, b[1], a[1])};
    };
    return {
        .name = name,
        .parts = {"best", "place"},
        .rounds = false,
        .init =
            [](DataType type) { return FoldState{furthestValue(type, !Greatest), furthestValue(DataType::I64, true)}; },
        .step = merge,
        .merge = merge,
        .finish = [](const FoldState& state) { return state[1]; },
        .twoPasses = TwoPasses{.first = Greatest ? ReduceKind::Max : ReduceKind::Min,
                               .second = ReduceKind::Min,
                               .secondTerm =
                                   [](const Terms& terms, const Expr& best) {
                                       return select(equal(terms[0], best) | isNan(terms[0]), terms[1],
                                                     furthestValue(DataType::I64, true));
                                   },
                               .state = [](const Expr& best, const Expr& place) { return FoldState{best, place}; }}};
}

/// a - b, but 0 for equal infinities too.
Expr gapBetween(const Expr& a, const Expr& b) {
    return select(equal(a, b), floatLike(a, 0), a - b);
}

/// The online softmax. `sum` is that of exp(x - shift), and is rescaled when the shift rises. A step raises it only by
/// more than 1, so that the errors of rescaling die away instead of adding up along a slowly rising row.
FoldRule ruleOfShiftedExpSum() {
    return {
        .name = "exp_sum",
        .parts = {"top", "shift", "sum"},
        .rounds = true,
        .init =
            [](DataType type) {
                return FoldState{furthestValue(type, false), furthestValue(type, false), zero(computeType(type))};
            },
        .step =
            [](const FoldState& state, const std::vector<Expr>& terms) {
                const Expr &x = terms[0], &sum = state[2];
                const Expr gap = gapBetween(x, state[1]);
                const Expr rises = less(floatLike(x, 1), gap);
                const Expr factor = apply(Op::Exp, {select(rises, -gap, gap)});
                return FoldState{max(state[0], x), select(rises, x, state[1]),
                                 select(rises, multiplyAdd(sum, factor, floatLike(x, 1)), sum + factor)};
            },
        .merge =
            [](const FoldState& a, const FoldState& b) {
                const Expr factor = apply(Op::Exp, {-apply(Op::Abs, {gapBetween(a[1], b[1])})});
                const Expr rises = less(a[1], b[1]);
                return FoldState{max(a[0], b[0]), max(a[1], b[1]),
                                 multiplyAdd(select(rises, a[2], b[2]), factor, select(rises, b[2], a[2]))};
            },
        .finish = [](const FoldState& state) { return state[2] * apply(Op::Exp, {gapBetween(state[1], state[0])}); },
        .twoPasses = TwoPasses{.first = ReduceKind::Max,
                               .second = ReduceKind::Sum,
                               .secondTerm = [](const Terms& terms,
                                                const Expr& top) { return apply(Op::Exp, {terms[0] - top}); },
                               .state =
                                   [](const Expr& top, const Expr& sum) {
                                       // Beside an infinite shift, all that matters of the sum is that it is a positive
                                       // number.
                                       const Expr isInfinite =
                                           equal(apply(Op::Abs, {top}), furthestValue(top.type().element, true));
                                       return FoldState{top, top, select(isInfinite, floatLike(sum, 1), sum)};
                                   }}};
}

/// Welford's step, and the merge of Chan, Golub and LeVeque.
FoldRule ruleOfSquaredDeviations() {
    return {.name = "deviations",
            .parts = {"count", "mean", "squares"},
            .rounds = true,
            .init = [](DataType type) { return FoldState(3, zero(computeType(type))); },
            .step =
                [](const FoldState& state, const std::vector<Expr>& terms) {
                    const Expr count = state[0] + floatLike(terms[0], 1);
                    const Expr gap = terms[0] - state[1];
                    const Expr mean = multiplyAdd(gap, apply(Op::Div, {floatLike(count, 1), count}), state[1]);
                    return FoldState{count, mean, multiplyAdd(gap, terms[0] - mean, state[2])};
                },
            .merge =
                [](const FoldState& a, const FoldState& b) {
                    const Expr count = a[0] + b[0];
                    const auto share = [&](const Expr& n) { return apply(Op::Div, {n, max(count, floatLike(n, 1))}); };
                    const Expr gap = b[1] - a[1];
                    return FoldState{count, a[1] * share(a[0]) + b[1] * share(b[0]),
                                     multiplyAdd(gap * share(a[0] * b[0]), gap, a[2] + b[2])};
                },
            .finish = [](const FoldState& state) { return state[2]; }};
}

FoldRule ruleOfScan(std::string_view name, std::vector<std::string_view> parts, bool rounds,
                    FoldState (*init)(DataType), FoldState (*merge)(const FoldState&, const FoldState&)) {
    return {name, std::move(parts), rounds, init, merge, merge, [](const FoldState& state) { return state.back(); }};
}

template <bool Greatest>
FoldRule ruleOfLastPlace(std::string_view name) {
    return ruleOfScan(
        name, {"best", "place"}, false,
        [](DataType type) { return FoldState{furthestValue(type, !Greatest), zero(DataType::I64)}; },
        [](const FoldState& a, const FoldState& b) {
            const Expr takesB = (Greatest ? lessEqual(a[0], b[0]) : lessEqual(b[0], a[0])) | isNan(b[0]);
            return FoldState{select(takesB, b[0], a[0]), select(takesB, b[1], a[1])};
        });
}

FoldRule ruleOfLinearSteps() {
    return ruleOfScan(
        "linear", {"factor", "state"}, true,
        [](DataType type) { return FoldState{real(computeType(type), 1), zero(computeType(type))}; },
        [](const FoldState& a, const FoldState& b) {
            // A product of many factors may overflow where it would only ever have multiplied 0.
            return FoldState{a[0] * b[0], select(equal(a[1], floatLike(a[1], 0)), b[1], multiplyAdd(b[0], a[1], b[1]))};
        });
}

FoldRule ruleOfLogSumExp() {
    return ruleOfScan(
        "log_sum_exp", {"top", "sum"}, true,
        [](DataType type) { return FoldState{furthestValue(type, false), zero(computeType(type))}; },
        [](const FoldState& a, const FoldState& b) {
            const Expr factor = apply(Op::Exp, {-apply(Op::Abs, {gapBetween(a[0], b[0])})});
            const Expr rises = less(a[0], b[0]);
            return FoldState{max(a[0], b[0]),
                             multiplyAdd(select(rises, a[1], b[1]), factor, select(rises, b[1], a[1]))};
        });
}

} // namespace

const FoldRule& ruleOf(ReduceKind kind) {
    static const FoldRule rules[] = {ruleOfOneValue<Op::Add>("sum"),
                                     ruleOfOneValue<Op::Max>("max"),
                                     ruleOfOneValue<Op::Min>("min"),
                                     ruleOfOneValue<Op::Mul>("prod"),
                                     ruleOfPlace<true>("argmax"),
                                     ruleOfPlace<false>("argmin"),
                                     ruleOfShiftedExpSum(),
                                     ruleOfSquaredDeviations(),
                                     ruleOfLastPlace<true>("last_max"),
                                     ruleOfLastPlace<false>("last_min"),
                                     ruleOfLinearSteps(),
                                     ruleOfLogSumExp()};
    return rules[std::size_t(kind)];
}

Expr combine(ReduceKind kind, const Expr& a, const Expr& b) {
    return ruleOf(kind).merge({a}, {b}).front();
}

Op operationOf(ReduceKind kind) {
    return std::array{Op::Add, Op::Max, Op::Min, Op::Mul}.at(std::size_t(kind));
}

Expr multiplyAdd(const Expr& a, const Expr& b, const Expr& sum) {
    return isFloat(sum.type().element) ? apply(Op::Fma, {a, b, sum}) : a * b + sum;
}

} // namespace tileroll
