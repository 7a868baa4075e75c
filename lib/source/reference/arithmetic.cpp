#include "reference/arithmetic.hpp"

#include "reference/numbers.hpp"

#include <tileroll/error.hpp>

#include <algorithm>
#include <cmath>

namespace tileroll::reference {
namespace {

[[noreturn]] void unknown(Op op, DataType type) {
    throw InternalError("internal error: the reference has no " + std::string(nameOf(op)) + " on " +
                        std::string(nameOf(type)));
}

std::int64_t flooredRemainder(std::int64_t a, std::int64_t b) {
    if (b == 0 || b == -1)
        return 0;
    const std::int64_t remainder = a % b;
    return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

std::uint64_t flooredQuotient(std::int64_t a, std::int64_t b) {
    if (b == 0 || b == -1)
        return static_cast<std::uint64_t>(a) * b;
    return a / b - (flooredRemainder(a, b) != a % b ? 1 : 0);
}

std::uint64_t power(std::int64_t base, std::int64_t exponent) {
    if (exponent < 0 && base != 1 && base != -1)
        return 0;
    std::uint64_t result = 1;
    for (std::uint64_t square = base, bits = exponent; bits != 0; square *= square, bits /= 2)
        result *= bits % 2 != 0 ? square : 1;
    return result;
}

/// The result's low 64 bits.
std::uint64_t unwrapped(Op op, DataType type, std::int64_t a, std::int64_t b) {
    const auto bitsOfA = static_cast<std::uint64_t>(a);
    const auto shiftsAllOut = [&] { return b < 0 || b >= std::int64_t{8} * sizeOf(type); };
    switch (op) {
    case Op::Add: return bitsOfA + b;
    case Op::Sub: return bitsOfA - b;
    case Op::Mul: return bitsOfA * b;
    case Op::Neg: return -bitsOfA;
    case Op::Abs: return a < 0 ? -bitsOfA : bitsOfA;
    case Op::FloorDiv: return flooredQuotient(a, b);
    case Op::Mod: return flooredRemainder(a, b);
    case Op::Min: return std::min(a, b);
    case Op::Max: return std::max(a, b);
    case Op::Pow: return power(a, b);
    case Op::And: return a & b;
    case Op::Or: return a | b;
    case Op::Xor: return a ^ b;
    case Op::Not: return type == DataType::Bool ? bitsOfA ^ 1 : ~bitsOfA;
    case Op::ShiftLeft: return shiftsAllOut() ? 0 : bitsOfA << b;
    case Op::ShiftRight: return a >> (shiftsAllOut() ? 63 : b);
    case Op::Less:
    case Op::LessEqual:
    case Op::Equal:
    case Op::NotEqual: return comparison(op, a, b) ? 1 : 0;
    default: unknown(op, type);
    }
}

/// Python's `//` or `%`, with every step rounded to Real.
template <class Real>
Real floored(Op op, Real a, Real b) {
    const Real truncated = std::fmod(a, b);
    const bool overshot = truncated != 0 && (truncated < 0) != (b < 0);
    if (op == Op::Mod)
        return overshot ? truncated + b : truncated;
    const Real quotient = (a - truncated) / b - (overshot ? 1 : 0);
    if (b == 0)
        return a / b;
    if (quotient == 0)
        return std::copysign(Real(0), a / b);
    return std::floor(quotient) + (quotient - std::floor(quotient) > Real(0.5) ? 1 : 0);
}

} // namespace

std::int64_t integerOperation(Op op, DataType type, std::int64_t a, std::int64_t b) {
    return wrapTo(type, static_cast<std::int64_t>(unwrapped(op, type, a, b)));
}

double realOperation(Op op, DataType type, double a, double b, double c) {
    const auto single = [](double x) { return static_cast<float>(x); };
    switch (op) {
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return a * b;
    case Op::Div: return a / b;
    case Op::Neg: return -a;
    case Op::Fma: return type == DataType::F32 ? std::fma(single(a), single(b), single(c)) : std::fma(a, b, c);
    case Op::FloorDiv:
    case Op::Mod: return type == DataType::F32 ? floored(op, single(a), single(b)) : floored(op, a, b);
    case Op::Min: return std::isnan(b) ? b : std::min(a, b);
    case Op::Max: return std::isnan(b) ? b : std::max(a, b);
    case Op::Abs: return std::abs(a);
    case Op::Pow: return std::pow(a, b);
    case Op::Floor: return std::floor(a);
    case Op::Ceil: return std::ceil(a);
    case Op::Round: return std::nearbyint(a);
    case Op::Trunc: return std::trunc(a);
    case Op::Sqrt: return std::sqrt(a);
    case Op::Exp: return std::exp(a);
    case Op::Exp2: return std::exp2(a);
    case Op::Expm1: return std::expm1(a);
    case Op::Log: return std::log(a);
    case Op::Log2: return std::log2(a);
    case Op::Log1p: return std::log1p(a);
    case Op::Sin: return std::sin(a);
    case Op::Cos: return std::cos(a);
    case Op::Tanh: return std::tanh(a);
    case Op::Tan: return std::tan(a);
    case Op::Asin: return std::asin(a);
    case Op::Acos: return std::acos(a);
    case Op::Atan: return std::atan(a);
    case Op::Sinh: return std::sinh(a);
    case Op::Cosh: return std::cosh(a);
    case Op::Asinh: return std::asinh(a);
    case Op::Acosh: return std::acosh(a);
    case Op::Atanh: return std::atanh(a);
    case Op::Log10: return std::log10(a);
    case Op::Erfc: return std::erfc(a);
    case Op::Erf: return std::erf(a);
    case Op::Atan2: return std::atan2(a, b);
    case Op::CopySign: return std::copysign(a, b);
    default: unknown(op, type);
    }
}

bool isApproximate(Op op) {
    return op == Op::Pow || (op >= Op::Exp && op <= Op::Atan2);
}

} // namespace tileroll::reference
