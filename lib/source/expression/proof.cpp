// To prove p >= 0, write p = c * atom + rest for its outermost atom. If c >= 0, put a lower bound in the atom's place,
// and if c <= 0 an upper one; then go on with what is left. Bounds are polynomials, so terms cancel:
//
//     H*W - 1 - h*W - w   --(w <= W-1)-->   H*W - W - h*W   --(h <= H-1)-->   0
//
// An atom may offer several bounds. The search takes a fixed number of steps at most.
#include "expression/index.hpp"

#include <tileroll/error.hpp>

#include <algorithm>

namespace tileroll {
namespace {

class Prover {
public:
    /// If a product of sizes is at least 1, each of them is.
    void assumePositive(const Polynomial& p) {
        if (p.terms().empty() || p.asConstant())
            return;
        const Term content = p.content();
        for (const Expr& atom : content.atoms)
            if (atom.node().range.lowest == 0)
                positive_.push_back(atom);
    }

    bool nonNegative(const Polynomial& p) {
        const Range range = rangeOf(p);
        if (range.lowest >= 0)
            return true;
        if (range.highest < 0 || isRefuted(p) || --steps_ < 0)
            return false;

        const Expr atom = outermostAtom(p);
        if (!atom)
            return false;
        const auto [factor, rest] = takeAtom(p, atom);
        const Range factorRange = rangeOf(factor);
        if (factorRange.highest <= 0)
            return replace({atom, factor, rest, true});
        if (factorRange.lowest >= 0 || nonNegative(factor))
            return replace({atom, factor, rest, false});
        if (nonNegative(-factor))
            return replace({atom, factor, rest, true});
        for (const Term& term : factor.terms())
            if (const Range sign = term.range(); sign.lowest >= 0 || sign.highest <= 0)
                return replace({atom, term, p - term * Term{1, {atom}}, sign.highest <= 0});
        return false;
    }

private:
    /// factor * atom + rest >= 0, for which the atom's `upper` or lower bound is the worst case.
    struct Goal {
        const Expr& atom;
        Polynomial factor;
        Polynomial rest;
        bool upper;
    };

    bool isRefuted(const Polynomial& p) const {
        const Witnesses values = p.witnesses();
        for (std::size_t point = 0; point < values.size(); ++point) {
            const auto isPositive = [&](const Expr& atom) { return atom.node().witnesses[point] >= 1; };
            if (values[point] < 0 && std::all_of(positive_.begin(), positive_.end(), isPositive))
                return true;
        }
        return false;
    }

    static Expr outermostAtom(const Polynomial& p) {
        const Expr* best = nullptr;
        const auto rank = [](const Expr& e) { return std::pair(e.node().time, e.node().height); };
        for (const Term& term : p.terms())
            for (const Expr& atom : term.atoms)
                if (!best || rank(atom) > rank(*best))
                    best = &atom;
        return best ? *best : Expr();
    }

    Range rangeOf(const Expr& atom) const {
        Range range = atom.node().range;
        if (std::find(positive_.begin(), positive_.end(), atom) != positive_.end())
            range.lowest = 1;
        return range;
    }

    Range rangeOf(const Polynomial& p) const {
        Range sum{0, 0};
        for (const Term& term : p.terms()) {
            Range product = Range::of(term.coefficient);
            for (const Expr& atom : term.atoms)
                product = product * rangeOf(atom);
            sum = sum + product;
        }
        return sum;
    }

    bool holdsAt(const Goal& goal, const Polynomial& bound) {
        return steps_ >= 0 && nonNegative(goal.factor * bound + goal.rest);
    }
    bool holdsAt(const Goal& goal, const Expr& bound) {
        return bound && bound.op() != Op::Constant && holdsAt(goal, Polynomial(bound));
    }
    bool holdsAtBoth(const Goal& goal, const Expr& a, const Expr& b) {
        return holdsAt(goal, Polynomial(a)) && holdsAt(goal, Polynomial(b));
    }

    bool replace(const Goal& goal) {
        const std::size_t assumptions = positive_.size();
        assumeNotEmpty(goal.atom);
        const Range range = rangeOf(goal.atom);
        const std::int64_t limit = goal.upper ? range.highest : range.lowest;
        const bool proved = holdsAtSymbolicBound(goal) ||
                            (limit != Range::below && limit != Range::above && holdsAt(goal, Polynomial(limit)));
        positive_.resize(assumptions);
        return proved;
    }

    /// Where a loop's index has a value, the loop is not empty.
    void assumeNotEmpty(const Expr& atom) {
        const Variable* v = atom.asVariable();
        if (v && atom.time() == Time::Kernel && v->highest && v->lowest.asInteger() == 0 && !v->highest.asInteger())
            assumePositive(Polynomial(v->highest) + 1);
    }

    bool holdsAtSymbolicBound(const Goal& goal) {
        const Node& node = goal.atom.node();
        const std::vector<Expr>& operands = node.operands;
        switch (node.op) {
        case Op::Variable: return holdsAt(goal, goal.upper ? node.variable->highest : node.variable->lowest);
        case Op::FloorDiv: return holdsAt(goal, goal.upper ? node.highest : node.lowest) || holdsTimesDivisor(goal);
        case Op::Mod:
            return goal.upper && ((!operands[1].asInteger() &&
                                   holdsAt(goal, Polynomial(operands[1]) - (mayDivideByZero(goal.atom) ? 0 : 1))) ||
                                  (operands[0].node().range.lowest >= 0 && holdsAt(goal, operands[0])));
        case Op::Min:
        case Op::Max:
            if (goal.upper == (node.op == Op::Min))
                return holdsAt(goal, operands[0]) || holdsAt(goal, operands[1]);
            return holdsAtBoth(goal, operands[0], operands[1]);
        case Op::Select: return holdsAtBoth(goal, operands[1], operands[2]);
        case Op::PowerOfTwoCeil: return !goal.upper && holdsAt(goal, operands[0]);
        case Op::ItemOffset:
            return goal.upper && node.range.lowest >= 0 &&
                   holdsAt(goal, Polynomial(apply(Op::ItemSum, {operands[0]})) - Polynomial(operands[0]));
        case Op::ItemSum:
        case Op::ItemMax:
            return !goal.upper && node.range.lowest >= 0 && concernsOneItem(goal) && holdsAt(goal, operands[0]);
        default: return false;
        }
    }

    static bool concernsOneItem(const Goal& goal) {
        return std::any_of(goal.rest.terms().begin(), goal.rest.terms().end(), [](const Term& term) {
            return std::any_of(term.atoms.begin(), term.atoms.end(), [](const Expr& atom) { return atom.perItem(); });
        });
    }

    /// A quotient or remainder of sizes is 0 where its divisor is; the index of a loop never meets such a divisor.
    bool mayDivideByZero(const Expr& atom) const {
        return atom.time() != Time::Kernel && rangeOf(Polynomial(atom.operand(1))).lowest < 1;
    }

    /// x - d < d * (x // d) <= x, and among integers p >= 0 follows from d * p > -d.
    bool holdsTimesDivisor(const Goal& goal) {
        const Polynomial x(goal.atom.operand(0)), d(goal.atom.operand(1));
        const auto times = divideExactly(goal.factor, d);
        if (mayDivideByZero(goal.atom) && !(times && nonNegative(goal.rest)))
            return false;
        const Polynomial bound = goal.upper ? x : x - d + 1;
        if (times)
            return nonNegative(*times * bound + goal.rest);
        assumePositive(d);
        return nonNegative(goal.factor * bound + goal.rest * d + d - 1);
    }

    int steps_ = 48;
    std::vector<Expr> positive_;
};

} // namespace

bool proveNonNegative(const Polynomial& p, const Polynomial& positive) {
    try {
        Prover prover;
        prover.assumePositive(positive);
        return prover.nonNegative(p);
    } catch (const Error&) {
        return false; // A bound overflowed, which the expression itself need not.
    }
}

bool isNonNegative(const Expr& index) {
    return index.node().range.lowest >= 0 || proveNonNegative(Polynomial(index));
}

} // namespace tileroll
