#include "gradients/derivatives.hpp"
#include "program/rewrite.hpp"

#include <numbers>
#include <tileroll/error.hpp>

namespace tileroll::gradients {
namespace {

Expr operator/(const Expr& a, const Expr& b) {
    return apply(Op::Div, {a, b});
}

Expr like(const Expr& x, double value) {
    return real(x.type().element, value);
}

// In these, no expression stands for 0.

Expr plus(const Expr& a, const Expr& b) {
    return a && b ? a + b : a ? a : b;
}

Expr minus(const Expr& a, const Expr& b) {
    return !b ? a : a ? a - b : -b;
}

Expr times(const Expr& change, const Expr& factor) {
    return change ? change * factor : change;
}

Expr over(const Expr& change, const Expr& divisor) {
    return change ? change / divisor : change;
}

Expr either(const Expr& condition, const Expr& a, const Expr& b) {
    if (!a && !b)
        return {};
    const Expr nothing = zero((a ? a : b).type());
    return select(condition, a ? a : nothing, b ? b : nothing);
}

/// For y = f(x), where x changes by d.
Expr ofFunction(const Expr& y, const Expr& x, const Expr& d) {
    const Expr one = like(x, 1), nothing = like(x, 0);
    const auto of = [](Op op, const Expr& a) { return apply(op, {a}); };
    const auto bell = [&] { return like(x, 2 * std::numbers::inv_sqrtpi) * of(Op::Exp, -(x * x)); };
    // clang-format off
    switch (y.op()) {
    case Op::Neg:   return -d;
    case Op::Abs:   return select(less(nothing, x), d, select(less(x, nothing), -d, nothing));
    case Op::Sqrt:  return d / (y + y);
    case Op::Exp:   return d * y;
    case Op::Exp2:  return d * y * like(x, std::numbers::ln2);
    case Op::Expm1: return d * (y + one);
    case Op::Log:   return d / x;
    case Op::Log2:  return d / (x * like(x, std::numbers::ln2));
    case Op::Log10: return d / (x * like(x, std::numbers::ln10));
    case Op::Log1p: return d / (x + one);
    case Op::Sin:   return d * of(Op::Cos, x);
    case Op::Cos:   return -d * of(Op::Sin, x);
    case Op::Tan:   return d * (one + y * y);
    case Op::Asin:  return d / of(Op::Sqrt, one - x * x);
    case Op::Acos:  return -d / of(Op::Sqrt, one - x * x);
    case Op::Atan:  return d / (one + x * x);
    case Op::Sinh:  return d * of(Op::Cosh, x);
    case Op::Cosh:  return d * of(Op::Sinh, x);
    case Op::Tanh:  return d * (one - y * y);
    case Op::Asinh: return d / of(Op::Sqrt, x * x + one);
    case Op::Acosh: return d / of(Op::Sqrt, x * x - one);
    case Op::Atanh: return d / (one - x * x);
    case Op::Erf:   return d * bell();
    case Op::Erfc:  return -d * bell();
    case Op::Floor: case Op::Ceil: case Op::Round: case Op::Trunc: case Op::Bitcast: return {};
    default: throw Error("there is no gradient of " + std::string(nameOf(y.op())));
    }
    // clang-format on
}

class Differentiator {
public:
    Differentiator(const Expr& variable, const Expr& change) : known_{{variable, change}} {}

    Expr operator()(const Expr& e) {
        if (const auto found = known_.find(e); found != known_.end())
            return found->second;
        if (e.time() != Time::Kernel || !isFloat(e.type().element) || e.operands().empty())
            return {};
        Expr change = derive(e);
        return known_[e] = std::move(change);
    }

private:
    Expr derive(const Expr& y) {
        const Expr& a = y.operand(0);
        const Expr da = (*this)(a);
        if (y.op() == Op::Select)
            return ofSelect(a, y.operand(1), y.operand(2));
        // Rounding passes the gradient through, unrounded.
        if (y.op() == Op::Cast || y.op() == Op::RoundStochastic)
            return da ? cast(computeType(y.type().element), da) : da;
        if (y.operands().size() == 1)
            return da ? ofFunction(y, a, da) : da;
        const Expr& b = y.operand(1);
        const Expr db = (*this)(b);
        if (y.op() == Op::Fma)
            return plus(plus(times(da, b), times(db, a)), (*this)(y.operand(2)));
        return da || db ? ofPair(y, da, db) : Expr();
    }

    Expr ofSelect(const Expr& condition, const Expr& a, const Expr& b) {
        const bool isRelu = a.asFloat() == 0.0 && condition == less(b, a);
        return either(isRelu ? lessEqual(b, a) : condition, (*this)(a), (*this)(b));
    }

    Expr ofPair(const Expr& y, const Expr& da, const Expr& db) {
        const Expr &a = y.operand(0), &b = y.operand(1);
        const Expr nothing = like(a, 0);
        switch (y.op()) {
        case Op::Add: return plus(da, db);
        case Op::Sub: return minus(da, db);
        case Op::Mul: return plus(times(da, b), times(db, a));
        case Op::Div: return minus(over(da, b), times(relativeChange(b), y));
        case Op::FloorDiv: return {};
        case Op::Mod: return minus(da, times(db, floorDiv(a, b)));
        case Op::Max: return ofExtreme(less(b, a), less(a, b), y, da, db);
        case Op::Min: return ofExtreme(less(a, b), less(b, a), y, da, db);
        case Op::Pow:
            return plus(either(equal(b, nothing), {}, times(da, b * apply(Op::Pow, {a, b - like(b, 1)}))),
                        either(equal(a, nothing) & lessEqual(nothing, b), {}, times(db, y * apply(Op::Log, {a}))));
        case Op::Atan2: return over(minus(times(da, b), times(db, a)), a * a + b * b);
        case Op::CopySign: return either(equal(a, nothing), {}, times(da, y / a));
        default: throw Error("there is no gradient of " + std::string(nameOf(y.op())));
        }
    }

    /// The change of `b` over `b`. For a sigmoid's 1 + exp(u) both can be infinite.
    Expr relativeChange(const Expr& b) {
        for (std::size_t side = 0; b.op() == Op::Add && side < 2; ++side)
            if (const Expr &power = b.operand(side), &rest = b.operand(1 - side);
                power.op() == Op::Exp && rest.asFloat())
                return times((*this)(power.operand(0)), like(b, 1) - rest / b);
        return over((*this)(b), b);
    }

    /// Two tensors that tie share the gradient. A tensor that ties with a number has it all, as in `clamp`.
    static Expr ofExtreme(const Expr& aWins, const Expr& bWins, const Expr& y, const Expr& da, const Expr& db) {
        if (!ir::usesOperands(y.operand(1)))
            return either(bWins, {}, da);
        if (!ir::usesOperands(y.operand(0)))
            return either(aWins, {}, db);
        return either(aWins, da, either(bWins, db, times(plus(da, db), like(y, 0.5))));
    }

    Substitution known_;
};

} // namespace

Expr changeOf(const Expr& e, const Expr& variable, const Expr& change) {
    return Differentiator(variable, change)(e);
}
} // namespace tileroll::gradients
