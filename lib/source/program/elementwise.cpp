#include "program/elementwise.hpp"

#include "program/casts.hpp"
#include "program/scalar.hpp"
#include "support/check.hpp"

#include <algorithm>
#include <cmath>
#include <fmt/format.h>

namespace tileroll::ir {
namespace {

using Kind = Elementwise::Kind;

bool isScalar(const Operand& operand) {
    return std::holds_alternative<Expr>(operand);
}

bool isNegativeInteger(const Operand& operand) {
    return isScalar(operand) && std::get<Expr>(operand).asInteger().value_or(0) < 0;
}

bool isShift(const Elementwise& function) {
    return function.name.ends_with("_shift");
}

/// The type to which the operands are converted, given the one to which they promote.
DataType commonType(const Elementwise& function, DataType promoted, const std::vector<Operand>& operands) {
    if (function.kind == Kind::Bitwise && isFloat(promoted)) {
        const auto culprit = std::ranges::find_if(operands, [](const Operand& x) { return isFloat(resultType({x})); });
        throw Error(fmt::format("{} takes integers and bools, not {}; to compare and combine, write (a < b) & (c < d)",
                                function.name, describe(*culprit)));
    }
    return function.kind == Kind::Floating && !isFloat(promoted) ? DataType::F32 : promoted;
}

Expr evaluate(const Elementwise& function, DataType common, Elements elements) {
    if (function.kind == Kind::Rounding && !isFloat(common))
        return elements.front();
    const bool isLogical = function.kind == Kind::Bitwise && !isShift(function);
    for (Expr& element : elements) {
        element = convert(common, element);
        if (common == DataType::Bool && !isLogical)
            element = cast(DataType::I32, element);
    }
    const Expr result = function.formula(elements);
    const bool fits = function.kind == Kind::Test || (function.kind == Kind::Closed && common != DataType::Bool);
    return fits ? result : convert(common, result);
}

/// What stays a polynomial, and so can serve as a size. No expression for the rest.
Expr onIntegers(const Elementwise& function, const Elements& scalars) {
    const auto index = [&](std::size_t i) { return cast(Type::index(), scalars[i]); };
    if (function.onIntegers)
        return integerArithmetic(*function.onIntegers, index(0), index(1));
    if (function.name == "gt" || function.name == "ge")
        return integerArithmetic(function.name == "gt" ? Op::Less : Op::LessEqual, index(1), index(0));
    if (function.name == "neg")
        return integerArithmetic(Op::Sub, 0, index(0));
    if (function.name == "abs")
        return integerArithmetic(Op::Max, index(0), integerArithmetic(Op::Sub, 0, index(0)));
    if (const auto count = scalars.back().asInteger(); isShift(function) && count >= 0 && count < 32)
        return integerArithmetic(function.name == "bitwise_left_shift" ? Op::Mul : Op::FloorDiv, index(0),
                                 std::int64_t{1} << *count);
    return {};
}

Expr onScalars(const Elementwise& function, const std::vector<Operand>& operands) {
    Elements scalars;
    for (const Operand& operand : operands)
        scalars.push_back(std::get<Expr>(operand));
    DataType common = commonType(function, resultType(operands), operands);
    if (isFloat(common) || (function.name == "pow" && isNegativeInteger(operands[1])))
        common = DataType::F64;
    else if (const Expr polynomial = onIntegers(function, scalars))
        return polynomial;
    else if (function.kind != Kind::Bitwise || isShift(function) || function.name == "bitwise_not")
        common = DataType::I64;
    const Expr result = evaluate(function, common, scalars);
    const bool isWhole = function.kind == Kind::Rounding || result.type() == Type(DataType::I64);
    return isWhole ? cast(Type::index(), result) : result;
}

/// Arithmetic among tensors of one run-time float type keeps that type.
std::optional<int> sharedTypeFrom(const Builder& builder, const std::vector<Operand>& operands, DataType result) {
    std::optional<int> shared;
    for (const Operand& operand : operands) {
        const auto* tensor = std::get_if<Tensor>(&operand);
        if (!tensor)
            continue;
        if (!tensor->typeFrom || tensor->type != result || shared.value_or(*tensor->typeFrom) != tensor->typeFrom)
            return std::nullopt;
        shared = tensor->typeFrom;
    }
    const auto staysItself = [](DataType type) { return isFloat(type) && arithmeticType(type) == type; };
    return std::ranges::all_of(builder.program().buffers[*shared].types, staysItself) ? shared : std::nullopt;
}

/// As PyTorch, rounds a number to the type of the tensor that it is compared with or may replace. Arithmetic takes the
/// number in f32, as it takes every intermediate. Of the comparisons, 8-bit floats have only == and != there.
std::vector<Operand> withNumberRounded(const Builder& builder, const Elementwise& function,
                                       std::vector<Operand> operands) {
    const bool compares = function.kind == Kind::Test && !function.name.starts_with("logical");
    if (operands.size() != 2 || (!compares && function.kind != Kind::Closed))
        return operands;
    const bool isFirst = isScalar(operands[0]);
    const Tensor& x = std::get<Tensor>(operands[isFirst]);
    const bool isEightBits = arithmeticType(x.type) != x.type;
    if (!isEightBits || function.name == "eq" || function.name == "ne")
        operands[!isFirst] = asElementOf(builder, x, operands[!isFirst],
                                         compares && !isEightBits ? OutOfRange::Rounds : OutOfRange::Stays);
    return operands;
}

/// Python's integers have no limit, and their negative powers are floats.
void warnOfPythonIntegers(Builder& builder, std::string_view name, const Expr& a, const Expr& b) {
    if (!a.type().isIndex || !b.type().isIndex)
        return;
    const auto isNegated = [](const Expr& term) { return factorsOf(term).front().asInteger().value_or(0) < 0; };
    if (name == "pow" && !b.asInteger() && isNegated(termsOf(b).front()))
        builder.warn("an int to a negative power is an int here, mostly 0, unless the power is a constant; for "
                     "Python's float, write 2.0 ** -k");
    const auto x = constantValue(a), y = constantValue(b);
    if (!x || !y)
        return;
    const double exact = name == "pow"                  ? std::pow(*x, *y)
                         : name == "mul"                ? *x * *y
                         : name == "bitwise_left_shift" ? *x * std::exp2(*y)
                                                        : 0;
    // 2 ** 63 - 1 and 2 ** 63 + 1 come out right, as a slice's end and as a seed.
    if (std::abs(exact) > 0x1p63 && *x != 0)
        builder.warn("this int wraps at 64 bits, which Python's does not; write it as a float");
}

void requireBool(const Operand& condition, std::string_view role) {
    if (resultType({condition}) != DataType::Bool)
        throw Error(fmt::format("{} must be bool, not {}; compare it, as in x != 0", role, describe(condition)));
}

} // namespace

Operand elementwise(Builder& builder, std::string_view name, const std::vector<Operand>& operands) {
    const auto found = std::ranges::find(elementwiseFunctions(), name, &Elementwise::name);
    check(found != elementwiseFunctions().end(), "an elementwise function is known");
    const Elementwise& function = *found;
    if (std::ranges::all_of(operands, isScalar)) {
        warnOfPythonIntegers(builder, name, std::get<Expr>(operands.front()), std::get<Expr>(operands.back()));
        return onScalars(function, operands);
    }

    DataType common = commonType(function, resultType(operands), operands);
    if (common == DataType::Bool && (name == "sub" || name == "neg"))
        throw Error("bool tensors cannot be subtracted or negated; write ^ or ~, or cast them");
    if (common == DataType::Bool && name == "square")
        common = DataType::I64;
    if (name == "pow" && !isFloat(common) && isNegativeInteger(operands[1]))
        throw Error("an integer tensor has no negative powers; cast it to a float");
    const DataType type = function.kind == Kind::Test ? DataType::Bool : common;
    Tensor result = map(builder, withNumberRounded(builder, function, operands), type,
                        [&](const Elements& x) { return evaluate(function, common, x); });
    result.typeFrom = sharedTypeFrom(builder, operands, type);
    return result;
}

Operand where(Builder& builder, const Operand& condition, const Operand& ifTrue, const Operand& ifFalse) {
    requireBool(condition, "the condition");
    const DataType type = resultType({ifTrue, ifFalse});
    std::vector<Operand> operands{condition, ifTrue, ifFalse};
    if (std::ranges::all_of(operands, isScalar)) {
        const Type scalar = isFloat(type) ? DataType::F64 : isInteger(type) ? Type::index() : DataType::Bool;
        return select(std::get<Expr>(condition), cast(scalar, std::get<Expr>(ifTrue)),
                      cast(scalar, std::get<Expr>(ifFalse)));
    }
    for (const int side : {1, 2})
        if (const auto* x = std::get_if<Tensor>(&operands[side]); x && x->type == type)
            operands[3 - side] = asElementOf(builder, *x, operands[3 - side], OutOfRange::Stays);
    return map(builder, operands, type,
               [&](const Elements& x) { return select(x[0], convert(type, x[1]), convert(type, x[2])); });
}

Tensor maskedFill(Builder& builder, const Tensor& x, const Operand& mask, const Operand& value) {
    requireBool(mask, "the mask");
    const DataType type = arithmeticType(x.type);
    return map(builder, {x, mask, x.type == type ? asElementOf(builder, x, value, OutOfRange::Stays) : value}, type,
               [&](const Elements& e) { return select(e[1], convert(type, e[2]), e[0]); });
}

} // namespace tileroll::ir
