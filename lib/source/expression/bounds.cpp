#include "expression/index.hpp"

#include "support/stack.hpp"

#include <tileroll/error.hpp>

#include <algorithm>

namespace tileroll {
namespace {

bool isLoopIndex(const Variable& v) {
    return v.origin > Origin::DeviceSize;
}

/// Replaces the atoms that hold eliminated variables by their bounds, outermost first so that terms can cancel.
class Bounder {
public:
    using Filter = std::function<bool(const Variable&)>;
    Bounder(const Filter& eliminate, bool overLoops) : eliminate_(eliminate), overLoops_(overLoops) {}

    Expr bound(const Expr& e, bool upper) {
        if (stackIsLow())
            return onNewStack([&] { return bound(e, upper); });
        if (!isAffected(e))
            return e;
        auto& known = bounds_[upper];
        if (const auto found = known.find(e); found != known.end())
            return found->second;
        Expr result;
        try {
            result = polynomialBound(Polynomial(e), upper);
        } catch (const Error&) {
            result = {}; // The bound overflowed.
        }
        return known[e] = result ? result : constantBound(e, upper);
    }

private:
    static Expr constantBound(const Expr& e, bool upper) {
        const auto limit = upper ? rangeOf(e).highest : rangeOf(e).lowest;
        return limit ? Expr(*limit) : Expr();
    }

    bool isAffected(const Expr& e) {
        if (stackIsLow())
            return onNewStack([&] { return isAffected(e); });
        if (const Variable* v = e.asVariable())
            return eliminate_(*v);
        if (e.operands().empty() || isItemReduction(e.op()) || (overLoops_ && e.time() != Time::Kernel))
            return false;
        if (const auto found = affected_.find(e); found != affected_.end())
            return found->second;
        const bool result =
            std::any_of(e.operands().begin(), e.operands().end(), [&](const Expr& x) { return isAffected(x); });
        return affected_[e] = result;
    }

    Expr outermostAffectedAtom(const Polynomial& p) {
        Expr best;
        for (const Term& term : p.terms())
            for (const Expr& atom : term.atoms)
                if ((!best || atom.node().height > best.node().height) && isAffected(atom))
                    best = atom;
        return best;
    }

    /// As much of `factor` as has a known sign, and whether that is positive.
    static std::optional<std::pair<Polynomial, bool>> signedPart(const Polynomial& factor) {
        if (proveNonNegative(factor))
            return std::pair(factor, true);
        if (proveNonNegative(-factor))
            return std::pair(factor, false);
        for (const Term& term : factor.terms())
            if (const Range range = term.range(); range.lowest >= 0 || range.highest <= 0)
                return std::pair(Polynomial(term), range.lowest >= 0);
        return std::nullopt;
    }

    Expr polynomialBound(Polynomial p, bool upper) {
        for (std::size_t steps = 64 + 4 * p.terms().size(); steps > 0; --steps) {
            const Expr atom = outermostAffectedAtom(p);
            if (!atom)
                return simplified(std::move(p));
            const auto part = signedPart(takeAtom(p, atom).quotient);
            if (!part)
                return {};
            const bool side = upper == part->second;
            Expr limit = atomBound(atom, side);
            if (!limit && !(limit = constantBound(atom, side)))
                return {};
            p = p - part->first * Term{1, {atom}} + part->first * Polynomial(limit);
        }
        return {};
    }

    Expr atomBound(const Expr& atom, bool upper) {
        switch (atom.op()) {
        case Op::Variable: return upper ? atom.asVariable()->highest : atom.asVariable()->lowest;
        case Op::FloorDiv:
            if (overLoops_)
                return upper ? atom.node().highest : atom.node().lowest;
            return quotientBound(atom.operand(0), atom.operand(1), upper);
        case Op::Mod: return upper && !atom.operand(1).asInteger() ? atom.operand(1) - 1 : Expr();
        case Op::Min:
        case Op::Max: {
            const Expr a = bound(atom.operand(0), upper), b = bound(atom.operand(1), upper);
            if (a && b)
                return apply(atom.op(), {a, b});
            return upper != (atom.op() == Op::Min) ? Expr() : a ? a : b;
        }
        case Op::Select: {
            const Expr a = bound(atom.operand(1), upper), b = bound(atom.operand(2), upper);
            if (!a || !b)
                return {};
            return isAffected(atom.operand(0)) ? apply(upper ? Op::Max : Op::Min, {a, b})
                                               : select(atom.operand(0), a, b);
        }
        case Op::Log2Ceil:
        case Op::PowerOfTwoCeil: {
            const Expr limit = bound(atom.operand(0), upper);
            return limit ? apply(atom.op(), {limit}) : Expr();
        }
        case Op::Add:
        case Op::Mul: return bound(atom, upper);
        default: return {};
        }
    }

    Expr quotientBound(const Expr& x, const Expr& divisor, bool upper) {
        const Expr limit = bound(x, upper);
        if (limit && !isAffected(divisor))
            return floorDiv(limit, divisor);
        return upper && isNonNegative(x) ? limit : Expr();
    }

    const Filter& eliminate_;
    /// Loop indices are what is eliminated, so the bounds that quotients keep will serve.
    bool overLoops_;
    std::unordered_map<Expr, bool> affected_;
    Substitution bounds_[2];
};

} // namespace

Expr boundOverLoops(const Expr& index, bool upper) {
    const Bounder::Filter filter = isLoopIndex;
    const Expr result = Bounder(filter, true).bound(index, upper);
    return result == index ? Expr() : result;
}

Expr lowerBound(const Expr& e, const std::function<bool(const Variable&)>& eliminate) {
    return Bounder(eliminate, false).bound(e, false);
}

Expr upperBound(const Expr& e, const std::function<bool(const Variable&)>& eliminate) {
    return Bounder(eliminate, false).bound(e, true);
}

} // namespace tileroll
