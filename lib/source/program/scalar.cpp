#include "program/scalar.hpp"

#include "expression/index.hpp"

#include <tileroll/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace tileroll::ir {
namespace {

bool isSmall(const Bulk& bulk) {
    return bulk.terms <= 64 && bulk.degree <= 12 && bulk.coefficient <= 0x1p44;
}

/// Whether min, max, // and select nest so little that proofs about `index` stay quick.
bool isShallow(const Expr& index) {
    int budget = 100;
    walk(index, [&](const Expr& node) { return --budget > 0 && node.op() != Op::Cast; });
    return budget > 0;
}

/// The simplifier takes a divisor to be positive, so a % 0 is built as a % 1, which is 0 too.
Expr divideByMagnitude(Op op, const Expr& a, const Expr& b) {
    const Expr result = apply(op, {a, b});
    return op == Op::Mod && result != 0 ? mod(a, max(b, 1)) : result;
}

/// An Index divisor is never negative, so the signs of both operands move to the dividend.
Expr divide(Op op, const Expr& a, const Expr& b) {
    const Expr isNegative = less(b, 0);
    if (isNegative.isFalse())
        return divideByMagnitude(op, a, b);
    const Expr result = divideByMagnitude(op, select(isNegative, -a, a), max(b, -b));
    return op == Op::Mod ? select(isNegative, -result, result) : result;
}

Expr power(const Expr& base, const Expr& exponent) {
    const auto count = exponent.asInteger();
    if (!count || *count < 0 || *count > 4)
        return onMachineIntegers(Op::Pow, {base, exponent});
    Expr result = 1;
    for (int i = 0; i < *count; ++i)
        result = integerArithmetic(Op::Mul, result, base);
    return result;
}

} // namespace

Bulk Bulk::operator+(const Bulk& b) const {
    return {terms + b.terms, std::max(degree, b.degree), coefficient + b.coefficient};
}

Bulk bulkOf(const Expr& index) {
    Bulk sum{0, 0, 0};
    for (const Expr& term : termsOf(index)) {
        Bulk bulk;
        for (const Expr& factor : factorsOf(term)) {
            if (const auto constant = factor.asInteger())
                bulk.coefficient *= std::abs(static_cast<double>(*constant));
            else
                ++bulk.degree;
        }
        sum = sum + bulk;
    }
    return sum.terms == 0 ? Bulk{} : sum;
}

Expr integerArithmetic(Op op, const Expr& a, const Expr& b) {
    if (!isSmall(op == Op::Mul ? bulkOf(a) * bulkOf(b) : bulkOf(a) + bulkOf(b)) || !isShallow(a) || !isShallow(b))
        return onMachineIntegers(op, {a, b});
    switch (op) {
    case Op::Sub: return a - b;
    case Op::FloorDiv:
    case Op::Mod: return divide(op, a, b);
    case Op::Pow: return power(a, b);
    case Op::LessEqual: return lessEqual(a, b);
    case Op::NotEqual: return logicalNot(equal(a, b));
    default: return apply(op, {a, b});
    }
}

std::optional<double> constantValue(const Expr& scalar) {
    if (const auto whole = scalar.asInteger())
        return static_cast<double>(*whole);
    return scalar.asFloat();
}

Number toNumber(const Expr& symbol, const Scalar& value) {
    const DataType type = symbol.type().element;
    const double real = std::visit([](auto given) { return static_cast<double>(given); }, value);
    if (isFloat(type))
        return Number::ofReal(real);

    const std::string& name = symbol.asVariable()->name;
    const auto refuse = [&](std::string_view expected) {
        return Error(fmt::format("'{}' must be {}, not {}", name, expected,
                                 std::visit([](auto given) { return fmt::to_string(given); }, value)));
    };
    if (type == DataType::Bool && real != 0 && real != 1)
        throw refuse("true or false");
    const auto* given = std::get_if<std::int64_t>(&value);
    if (!given && !(real == std::floor(real) && std::abs(real) < 0x1p63))
        throw refuse("an integer");
    const std::int64_t whole = given ? *given : static_cast<std::int64_t>(real);
    if (const auto lowest = rangeOf(symbol).lowest; lowest && whole < *lowest)
        throw Error(fmt::format("the size '{}' cannot be {}; it must be at least {}", name, whole, *lowest));
    return {whole};
}

} // namespace tileroll::ir
