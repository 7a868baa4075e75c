// The table of elementwise functions. To add one, add a row.
#include "program/elementwise.hpp"
#include "program/scalar.hpp"

#include <cmath>
#include <limits>
#include <numbers>

namespace tileroll::ir {
namespace {

bool isReal(const Expr& x) {
    return isFloat(x.type().element);
}

/// A constant of `x`'s type.
Expr like(const Expr& x, double value) {
    return isReal(x) ? real(x.type().element, value) : integer(x.type(), static_cast<std::int64_t>(value));
}

Expr of(Op op, const Expr& x) {
    return apply(op, {x});
}

Expr operator/(const Expr& a, const Expr& b) {
    return apply(Op::Div, {a, b});
}

template <Op op>
Expr primitive(const Elements& x) {
    return apply(op, x);
}

template <Op op>
Expr swapped(const Elements& x) {
    return apply(op, {x[1], x[0]});
}

Expr reciprocal(const Expr& x) {
    return like(x, 1) / x;
}

/// a * sigmoid(x), with one division.
Expr gated(const Expr& a, const Expr& x) {
    return a / (like(x, 1) + of(Op::Exp, -x));
}

Expr repeatedProduct(const Expr& x, int count) {
    if (count <= 1)
        return count == 0 ? like(x, 1) : x;
    const Expr half = repeatedProduct(x, count / 2);
    return count % 2 == 0 ? half * half : half * half * x;
}

Expr power(const Elements& x) {
    // By repeated products, x ** 6 is off by up to 3.5 ulp and x ** 7 by 4.4.
    const double mostFactors = isReal(x[0]) ? 6 : 8;
    const double exponent = constantValue(x[1]).value_or(std::numeric_limits<double>::quiet_NaN());
    if (x[0].type() == Type(DataType::F64) && x[0].asFloat() && x[1].asFloat())
        return apply(Op::Pow, x);
    if (exponent >= 0 && exponent <= mostFactors && exponent == std::floor(exponent))
        return repeatedProduct(x[0], static_cast<int>(exponent));
    if (isReal(x[0]) && (exponent == -1 || exponent == -2))
        return reciprocal(repeatedProduct(x[0], static_cast<int>(-exponent)));
    // PyTorch takes a tensor to the power of the number 0.5 or -0.5 as a root, which differs at -0 and -inf.
    const bool isTensorToNumber = isReal(x[0]) && x[0].time() == Time::Kernel && x[1].time() != Time::Kernel;
    if (!isTensorToNumber && std::abs(exponent) != 0.5)
        return apply(Op::Pow, x);
    const Expr root = of(Op::Sqrt, x[0]);
    return select(equal(x[1], like(x[1], 0.5)), root,
                  select(equal(x[1], like(x[1], -0.5)), reciprocal(root), apply(Op::Pow, x)));
}

/// IEEE 754's: what is left after the nearest multiple, or of two the even one. Every step is exact.
Expr nearestRemainder(const Elements& x) {
    const Expr divisor = of(Op::Abs, x[1]);
    const Expr inTwo = mod(of(Op::Abs, x[0]), divisor + divisor), inOne = inTwo - divisor;
    const Expr rest =
        select(less(divisor, inTwo + inTwo), select(less(inOne + inOne, divisor), inOne, inOne - divisor), inTwo);
    return rest * apply(Op::CopySign, {like(rest, 1), x[0]});
}

/// From the value, a power of ten, and the `decimals` whose sign says which way to scale.
Expr roundToDecimals(const Elements& x) {
    return select(less(x[2], like(x[2], 0)), of(Op::Round, x[0] / x[1]) * x[1], of(Op::Round, x[0] * x[1]) / x[1]);
}

Expr truncatedQuotient(const Elements& x) {
    if (isReal(x[0]))
        return of(Op::Trunc, x[0] / x[1]);
    const Expr zero = like(x[0], 0);
    const Expr floored = apply(Op::FloorDiv, x);
    return select(less(floored, zero) & logicalNot(equal(apply(Op::Mod, x), zero)), floored + like(x[0], 1), floored);
}

Expr sign(const Elements& x) {
    const Expr zero = like(x[0], 0);
    return select(less(zero, x[0]), like(x[0], 1), select(less(x[0], zero), like(x[0], -1), zero));
}

Expr relu(const Elements& x) {
    const Expr zero = like(x[0], 0);
    return select(less(x[0], zero), zero, x[0]);
}

Expr gelu(const Elements& x) {
    const Expr& a = x[0];
    return a * like(a, 0.5) * (like(a, 1) + of(Op::Erf, a * like(a, 1 / std::numbers::sqrt2)));
}

/// (1 + tanh(u)) / 2 is sigmoid(2 u), which is cheaper and does not cancel.
Expr geluTanh(const Elements& x) {
    const Expr& a = x[0];
    const double scale = 2 * std::sqrt(2 / std::numbers::pi);
    return gated(a, a * (like(a, scale) + like(a, scale * 0.044715) * (a * a)));
}

Expr softplus(const Elements& x) {
    const Expr scaled = x[0] * x[1];
    return select(less(x[2], scaled), x[0], of(Op::Log1p, of(Op::Exp, scaled)) / x[1]);
}

Expr elu(const Elements& x) {
    return select(less(like(x[0], 0), x[0]), x[0], x[1] * of(Op::Expm1, x[0]));
}

/// With e = exp(x), tanh(log(1 + e)) is n / (n + 2) for n = e * (e + 2). Past 20 that is 1 in every type.
Expr mish(const Elements& x) {
    const Expr power = of(Op::Exp, min(x[0], like(x[0], 20)));
    const Expr two = like(x[0], 2), grown = power * (power + two);
    return x[0] * (grown / (grown + two));
}

Expr hardSigmoid(const Elements& x) {
    const Expr six = like(x[0], 6);
    const Expr zero = like(six, 0), raised = x[0] + like(six, 3);
    return select(lessEqual(raised, zero), zero, select(lessEqual(six, raised), six, raised)) / six;
}

Expr logSigmoid(const Elements& x) {
    // With min and abs, the gradient at 0 would be wrong.
    const Expr zero = like(x[0], 0), isNegative = less(x[0], zero);
    return select(isNegative, x[0], zero) - of(Op::Log1p, of(Op::Exp, select(isNegative, x[0], -x[0])));
}

/// From the nearer end, so that both ends are exact.
Expr lerp(const Elements& x) {
    const Expr& weight = x[2];
    const Expr isSmall = less(of(Op::Abs, weight), like(weight, 0.5));
    return select(isSmall, x[0], x[1]) + select(isSmall, weight, weight - like(weight, 1)) * (x[1] - x[0]);
}

Expr infinity(const Expr& x) {
    return like(x, std::numeric_limits<double>::infinity());
}

Expr isNan(const Elements& x) {
    return isReal(x[0]) ? apply(Op::NotEqual, {x[0], x[0]}) : boolean(false);
}

Expr isInf(const Elements& x) {
    return isReal(x[0]) ? equal(of(Op::Abs, x[0]), infinity(x[0])) : boolean(false);
}

Expr isFinite(const Elements& x) {
    return isReal(x[0]) ? less(of(Op::Abs, x[0]), infinity(x[0])) : boolean(true);
}

template <Op op>
Expr logical(const Elements& x) {
    Elements truths;
    for (const Expr& element : x)
        truths.push_back(cast(DataType::Bool, element));
    return apply(op, truths);
}

} // namespace

const std::vector<Elementwise>& elementwiseFunctions() {
    using enum Elementwise::Kind;
    constexpr std::string_view one = "input", two = "input, other";
    static const std::vector<Elementwise> functions{
        {"add", two, Arithmetic, primitive<Op::Add>, Op::Add},
        {"sub", two, Arithmetic, primitive<Op::Sub>, Op::Sub},
        {"mul", two, Arithmetic, primitive<Op::Mul>, Op::Mul},
        {"div", two, Floating, primitive<Op::Div>},
        {"floor_divide", two, Arithmetic, primitive<Op::FloorDiv>, Op::FloorDiv},
        // A space keeps a row from being called by its name.
        {"div trunc", two, Arithmetic, truncatedQuotient},
        {"remainder", two, Arithmetic, primitive<Op::Mod>, Op::Mod},
        {"pow", "input, exponent", Arithmetic, power, Op::Pow},
        {"math pow", two, Floating, primitive<Op::Pow>},
        {"math remainder", two, Floating, nearestRemainder},
        {"neg", one, Arithmetic, primitive<Op::Neg>},
        {"abs", one, Arithmetic, primitive<Op::Abs>},
        {"square", one, Arithmetic, [](const Elements& x) { return x[0] * x[0]; }},
        {"sign", one, Closed, sign},
        {"relu", one, Closed, relu},
        {"maximum", two, Closed, primitive<Op::Max>, Op::Max},
        {"minimum", two, Closed, primitive<Op::Min>, Op::Min},
        {"clamp_min", "input, min", Closed, primitive<Op::Max>, Op::Max},
        {"clamp_max", "input, max", Closed, primitive<Op::Min>, Op::Min},

        {"lt", two, Test, primitive<Op::Less>, Op::Less},
        {"le", two, Test, primitive<Op::LessEqual>, Op::LessEqual},
        {"gt", two, Test, swapped<Op::Less>},
        {"ge", two, Test, swapped<Op::LessEqual>},
        {"eq", two, Test, primitive<Op::Equal>, Op::Equal},
        {"ne", two, Test, primitive<Op::NotEqual>, Op::NotEqual},
        {"isnan", one, Test, isNan},
        {"isinf", one, Test, isInf},
        {"isfinite", one, Test, isFinite},
        {"logical_and", two, Test, logical<Op::And>},
        {"logical_or", two, Test, logical<Op::Or>},
        {"logical_not", one, Test, logical<Op::Not>},

        {"bitwise_and", two, Bitwise, primitive<Op::And>},
        {"bitwise_or", two, Bitwise, primitive<Op::Or>},
        {"bitwise_xor", two, Bitwise, primitive<Op::Xor>},
        {"bitwise_not", one, Bitwise, primitive<Op::Not>},
        {"bitwise_left_shift", two, Bitwise, primitive<Op::ShiftLeft>},
        {"bitwise_right_shift", two, Bitwise, primitive<Op::ShiftRight>},

        {"floor", one, Rounding, primitive<Op::Floor>},
        {"ceil", one, Rounding, primitive<Op::Ceil>},
        {"round", one, Rounding, primitive<Op::Round>},
        {"round decimals", "input, scale, decimals", Floating, roundToDecimals},
        {"trunc", one, Rounding, primitive<Op::Trunc>},

        {"sqrt", one, Floating, primitive<Op::Sqrt>},
        {"rsqrt", one, Floating, [](const Elements& x) { return reciprocal(of(Op::Sqrt, x[0])); }},
        {"reciprocal", one, Floating, [](const Elements& x) { return reciprocal(x[0]); }},
        {"exp", one, Floating, primitive<Op::Exp>},
        {"exp2", one, Floating, primitive<Op::Exp2>},
        {"expm1", one, Floating, primitive<Op::Expm1>},
        {"log", one, Floating, primitive<Op::Log>},
        {"log2", one, Floating, primitive<Op::Log2>},
        {"log1p", one, Floating, primitive<Op::Log1p>},
        {"sin", one, Floating, primitive<Op::Sin>},
        {"cos", one, Floating, primitive<Op::Cos>},
        {"tanh", one, Floating, primitive<Op::Tanh>},
        {"tan", one, Floating, primitive<Op::Tan>},
        {"asin", one, Floating, primitive<Op::Asin>},
        {"acos", one, Floating, primitive<Op::Acos>},
        {"atan", one, Floating, primitive<Op::Atan>},
        {"sinh", one, Floating, primitive<Op::Sinh>},
        {"cosh", one, Floating, primitive<Op::Cosh>},
        {"asinh", one, Floating, primitive<Op::Asinh>},
        {"acosh", one, Floating, primitive<Op::Acosh>},
        {"atanh", one, Floating, primitive<Op::Atanh>},
        {"log10", one, Floating, primitive<Op::Log10>},
        {"erfc", one, Floating, primitive<Op::Erfc>},
        {"erf", one, Floating, primitive<Op::Erf>},
        {"atan2", two, Floating, primitive<Op::Atan2>},
        {"copysign", two, Floating, primitive<Op::CopySign>},
        {"sigmoid", one, Floating, [](const Elements& x) { return gated(like(x[0], 1), x[0]); }},
        {"silu", one, Floating, [](const Elements& x) { return gated(x[0], x[0]); }},
        {"gelu", one, Floating, gelu},
        {"gelu tanh", one, Floating, geluTanh},
        {"leaky_relu",
         "input, negative_slope",
         Floating,
         [](const Elements& x) { return select(less(like(x[0], 0), x[0]), x[0], x[0] * x[1]); },
         {},
         {0.01}},
        {"softplus", "input, beta, threshold", Floating, softplus, {}, {1, 20}},
        {"elu", "input, alpha", Floating, elu, {}, {1}},
        {"mish", one, Floating, mish},
        {"hardswish", one, Floating, [](const Elements& x) { return x[0] * hardSigmoid(x); }},
        {"hardsigmoid", one, Floating, hardSigmoid},
        {"logsigmoid", one, Floating, logSigmoid},
        {"lerp", "input, end, weight", Floating, lerp},
    };
    return functions;
}

} // namespace tileroll::ir
