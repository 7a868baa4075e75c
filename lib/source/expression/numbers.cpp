#include "expression/numbers.hpp"

#include <tileroll/error.hpp>

namespace tileroll {
namespace {

[[noreturn]] void unsupported(Op op, DataType type) {
    throw InternalError("internal error: the host has no " + std::string(nameOf(op)) + " for " +
                        std::string(nameOf(type)));
}

/// Calls `function` with a zero of the C++ type that stands for `type`.
template <class Function>
Number withType(Op op, DataType type, Function function) {
    switch (type) {
    case DataType::Bool: return function(bool{});
    case DataType::I8: return function(std::int8_t{});
    case DataType::U8: return function(std::uint8_t{});
    case DataType::I16: return function(std::int16_t{});
    case DataType::I32: return function(std::int32_t{});
    case DataType::I64: return function(std::int64_t{});
    case DataType::F32: return function(float{});
    case DataType::F64: return function(double{});
    default: unsupported(op, type);
    }
}

template <class T>
T as(Number value) {
    return std::is_integral_v<T> ? static_cast<T>(value.integer()) : static_cast<T>(value.real());
}

template <class T>
Number numberOf(T value) {
    return std::is_integral_v<T> ? Number{static_cast<std::int64_t>(value)}
                                 : Number::ofReal(static_cast<double>(value));
}

template <class T>
std::optional<T> computeOnlyForIntegers(Op op, T a, T b) {
    switch (op) {
    case Op::And: return a & b;
    case Op::Or: return a | b;
    case Op::Xor: return a ^ b;
    case Op::Not: return ~a;
    case Op::ShiftLeft: return portable::shiftLeft(a, b);
    case Op::ShiftRight: return portable::shiftRight(a, b);
    case Op::Log2Ceil: return log2Ceil(a);
    case Op::PowerOfTwoCeil: return powerOfTwoCeil(a);
    case Op::Reciprocal32: return portable::reciprocal<std::int32_t>(a);
    case Op::Reciprocal64: return portable::reciprocal<std::int64_t>(a);
    default: return std::nullopt;
    }
}

template <class T>
std::optional<T> computeOnlyForFloats(Op op, T a, T b) {
    switch (op) {
    case Op::Div: return a / b;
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
    default: return std::nullopt;
    }
}

template <class T>
Number computeAs(Op op, DataType type, Number first, Number second, Number third) {
    const T a = as<T>(first), b = as<T>(second);
    switch (op) {
    case Op::Add: return numberOf(portable::add(a, b));
    case Op::Sub: return numberOf(portable::subtract(a, b));
    case Op::Mul: return numberOf(portable::multiply(a, b));
    case Op::Neg: return numberOf(portable::negate(a));
    case Op::Fma: return numberOf(portable::multiplyAdd(a, b, as<T>(third)));
    case Op::FloorDiv: return numberOf(portable::floorDivide(a, b));
    case Op::Mod: return numberOf(portable::modulo(a, b));
    case Op::Min: return numberOf(portable::minimum(a, b));
    case Op::Max: return numberOf(portable::maximum(a, b));
    case Op::Abs: return numberOf(portable::absolute(a));
    case Op::Pow: return numberOf(portable::power(a, b));
    case Op::Less: return {a < b};
    case Op::LessEqual: return {a <= b};
    case Op::Equal: return {a == b};
    case Op::NotEqual: return {a != b};
    default: break;
    }
    std::optional<T> result;
    if constexpr (std::is_integral_v<T>)
        result = computeOnlyForIntegers(op, a, b);
    else
        result = computeOnlyForFloats(op, a, b);
    if (!result)
        unsupported(op, type);
    return numberOf(*result);
}

} // namespace

void throwSizeOverflow() {
    throw Error("a size overflows 63 bits");
}

Number compute(Op op, DataType type, Number a, Number b, Number c) {
    switch (type) {
    case DataType::Bool: return {op == Op::Not ? a.bits == 0 : computeAs<std::int32_t>(op, type, a, b, c).bits != 0};
    case DataType::I32: return computeAs<std::int32_t>(op, type, a, b, c);
    case DataType::I64: return computeAs<std::int64_t>(op, type, a, b, c);
    case DataType::F32: return computeAs<float>(op, type, a, b, c);
    case DataType::F64: return computeAs<double>(op, type, a, b, c);
    default: unsupported(op, type);
    }
}

Number convert(DataType to, DataType from, Number value) {
    return withType(Op::Cast, to, [&]<class To>(To) {
        return numberOf(isFloat(from) ? portable::convert<To>(value.real()) : portable::convert<To>(value.integer()));
    });
}

Number reinterpret(DataType to, DataType from, Number value) {
    if (isNarrowFloat(from))
        unsupported(Op::Bitcast, from);
    const Number bits{from == DataType::F32 ? std::bit_cast<std::int32_t>(as<float>(value)) : value.bits};
    if (to == DataType::F32)
        return numberOf(std::bit_cast<float>(as<std::int32_t>(bits)));
    return to == DataType::F64 ? bits : convert(to, DataType::I64, bits);
}

DataType computeType(DataType type) {
    if (type == DataType::Bool || sizeOf(type) >= 4)
        return type;
    return isFloat(type) ? DataType::F32 : DataType::I32;
}

} // namespace tileroll
