#include "sections/repair.hpp"
#include "sections/terms.hpp"
#include "tileroll/unstable/fold.hpp"

#include <algorithm>
#include <optional>

namespace tileroll::sections {
namespace {

/// Takes a term apart from the outside in.
class Repairer {
public:
    /// With `masksExponent`, a select of zero becomes one of -inf in the exponent.
    Repairer(const SumAlongKeys& sum, bool masksExponent, DataType type)
        : sum_(sum), masksExponent_(masksExponent), total_(placeholder("total", type)), top_(placeholder("top", type)),
          parts_{real(type, 1)} {}

    std::optional<RepairedSum> run(const Expr& term) {
        const Expr outside = lift(term);
        if (!outside)
            return std::nullopt;
        if (!masksExponent_ || !parts_.exponent)
            parts_.weight = select(parts_.counts, parts_.weight, zero(term.type()));
        parts_.original = [outside, total = total_, top = top_](const Expr& sum, const Expr& maximum) {
            return substitute(outside, {{total, sum}, {top, maximum ? maximum : top}});
        };
        return parts_;
    }

private:
    static Expr placeholder(const char* name, DataType type) {
        return variable({.origin = Origin::Local, .name = name, .type = type, .id = -1});
    }

    std::vector<Expr> rowValuesIn(const Expr& e) const {
        std::vector<Expr> found = termsIn({&e, 1}, Term::Pending);
        std::erase_if(found, std::not_fn(sum_.isRowValue));
        return found;
    }

    bool isFinished(const Expr& e) const { return rowValuesIn(e).empty(); }
    bool isSameForAllKeys(const Expr& e) const { return !dependsOn(e, sum_.key); }

    void weighBy(const Expr& factor) {
        parts_.weight = parts_.weight.asFloat() == 1.0 ? factor : parts_.weight * factor;
    }

    /// The sum of `e`, in terms of the placeholders; no expression if the rule does not apply.
    Expr lift(const Expr& e) {
        if (isFinished(e)) {
            weighBy(e);
            return total_;
        }
        switch (e.op()) {
        case Op::Exp: return liftExp(e.operand(0));
        case Op::Mul: return liftProduct(e);
        case Op::Div: return liftQuotient(e);
        case Op::Select: return liftSelect(e);
        case Op::Cast: return isRounding(e) ? lift(e.operand(0).operand(0)) : Expr();
        default: return {};
        }
    }

    bool isRounding(const Expr& e) const {
        const Expr& narrow = e.operand(0);
        return narrow.op() == Op::Cast && narrow.type() == sum_.rounded && sizeOf(sum_.rounded) == 2 &&
               narrow.operand(0).type() == e.type();
    }

    /// `e` with the sum of its operand `varying` in place of that.
    Expr around(const Expr& e, std::size_t varying) {
        std::vector<Expr> operands(e.operands().begin(), e.operands().end());
        operands[varying] = lift(operands[varying]);
        return operands[varying] ? withOperands(e, operands) : Expr();
    }

    Expr liftProduct(const Expr& e) {
        for (const std::size_t side : {0, 1})
            if (isSameForAllKeys(e.operand(side)))
                return around(e, 1 - side);
        for (const std::size_t side : {0, 1})
            if (isFinished(e.operand(side))) {
                weighBy(e.operand(side));
                return lift(e.operand(1 - side));
            }
        return {};
    }

    Expr liftQuotient(const Expr& e) {
        if (isSameForAllKeys(e.operand(1)))
            return around(e, 0);
        if (!isFinished(e.operand(1)))
            return {};
        parts_.weight = apply(Op::Div, {parts_.weight, e.operand(1)});
        return lift(e.operand(0));
    }

    Expr liftSelect(const Expr& e) {
        const Expr& condition = e.operand(0);
        for (const std::size_t kept : {1, 2}) {
            if (e.operand(3 - kept).asFloat() != 0.0)
                continue;
            if (isSameForAllKeys(condition))
                return around(e, kept);
            if (!isFinished(condition))
                return {};
            parts_.counts = parts_.counts & (kept == 1 ? condition : logicalNot(condition));
            return lift(e.operand(kept));
        }
        return {};
    }

    Expr liftExp(const Expr& shifted) {
        Expr exponent = shifted;
        while (!isFinished(exponent)) {
            const bool isSum = exponent.op() == Op::Add;
            if ((isSum || exponent.op() == Op::Sub) && isSameForAllKeys(exponent.operand(1)))
                exponent = Expr(exponent.operand(0));
            else if (isSum && isSameForAllKeys(exponent.operand(0)))
                exponent = Expr(exponent.operand(1));
            else
                return {};
        }
        const Expr nothing = ruleOf(ReduceKind::Max).init(exponent.type().element).front();
        parts_.exponent = masksExponent_ ? select(parts_.counts, exponent, nothing) : exponent;
        // With any other shift, the terms that matter could underflow beside the greatest.
        if (std::ranges::none_of(rowValuesIn(shifted),
                                 [&](const Expr& v) { return sum_.isMaximumOf(v, parts_.exponent); }))
            return {};
        return total_ * apply(Op::Exp, {substitute(shifted, {{exponent, top_}})});
    }

    const SumAlongKeys& sum_;
    bool masksExponent_;
    Expr total_;
    Expr top_;
    RepairedSum parts_;
};

} // namespace

RepairedSum repair(const SumAlongKeys& sum, const Expr& term) {
    for (const bool masksExponent : {false, true})
        if (const auto parts = Repairer(sum, masksExponent, term.type().element).run(term))
            return *parts;
    return {term};
}
} // namespace tileroll::sections
