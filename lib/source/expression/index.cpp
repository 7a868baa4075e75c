// Operations whose operands are indices.
#include "expression/index.hpp"

#include <tileroll/unstable/buffer.hpp>

#include <algorithm>

namespace tileroll {
namespace {

Expr sumOf(const std::vector<Expr>& operands) {
    if (operands.size() == 2 && (operands[0].asInteger() == 0 || operands[1].asInteger() == 0))
        return operands[operands[0].asInteger() == 0];
    std::vector<Term> terms;
    for (const Expr& operand : operands) {
        const Polynomial p(operand);
        terms.insert(terms.end(), p.terms().begin(), p.terms().end());
    }
    return simplified(Polynomial(std::move(terms)));
}

Expr productOf(const std::vector<Expr>& operands) {
    if (operands.size() == 2 && (operands[0].asInteger() == 1 || operands[1].asInteger() == 1))
        return operands[operands[0].asInteger() == 1];
    Polynomial result = 1;
    for (const Expr& operand : operands)
        result = result * Polynomial(operand);
    return simplified(std::move(result));
}

/// Whether that can be proved. A constant index from the data may be so large that their difference would overflow.
bool isAtMost(const Expr& a, const Expr& b) {
    const auto isHuge = [](const Expr& e) {
        constexpr std::int64_t huge = std::int64_t{1} << 62;
        return e.asInteger() && (*e.asInteger() > huge || *e.asInteger() < -huge);
    };
    if (!isHuge(a) && !isHuge(b))
        return proveNonNegative(Polynomial(b) - Polynomial(a));
    return rangeOf(a).highest.value_or(INT64_MAX) <= rangeOf(b).lowest.value_or(INT64_MIN);
}

Expr extremum(Op op, Expr a, Expr b) {
    if (b < a)
        std::swap(a, b);
    if (Expr known = findInterned(op, Type::index(), {a, b}))
        return known;
    if (isAtMost(a, b))
        return op == Op::Min ? a : b;
    if (isAtMost(b, a))
        return op == Op::Min ? b : a;
    Node node{.op = op, .operands = {a, b}};
    if (op == Op::Min ? isNonNegative(a) && isNonNegative(b) : isNonNegative(a) || isNonNegative(b))
        node.range.lowest = 0;
    return intern(std::move(node));
}

Expr overItems(Op op, const Expr& e) {
    if (!e.perItem())
        return op == Op::ItemMax ? max(e, 0) : e * (op == Op::ItemSum ? itemCount() : itemIndex());
    return intern({.op = op, .operands = {e}, .range = {isNonNegative(e) ? 0 : Range::below, Range::above}});
}

Expr divisionConstant(Op op, const Expr& divisor) {
    const Type type = op == Op::Reciprocal32 ? DataType::I32 : op == Op::Reciprocal64 ? DataType::I64 : Type::index();
    if (divisor.op() == Op::Constant)
        return constant(type, compute(op, DataType::I64, divisor.node().value));
    if (divisor.op() == Op::PowerOfTwoCeil && type.isIndex)
        return op == Op::PowerOfTwoCeil ? divisor : divisionConstant(op, divisor.operand(0));
    return intern(op, type, {divisor});
}

} // namespace

Expr onMachineIntegers(Op op, std::vector<Expr> operands) {
    for (Expr& operand : operands)
        operand = cast(DataType::I64, operand);
    const Expr result = apply(op, std::move(operands));
    return result.type() == Type(DataType::Bool) ? result : cast(Type::index(), result);
}

Expr applyToIndices(Op op, const std::vector<Expr>& operands) {
    const Expr& a = operands.front();
    const Expr& b = operands.back();
    const auto difference = [&] { return Polynomial(a) - Polynomial(b); };
    switch (op) {
    case Op::Add: return sumOf(operands);
    case Op::Sub: return simplified(difference());
    case Op::Mul: return productOf(operands);
    case Op::Neg: return (-Polynomial(a)).toExpr();
    case Op::Fma: return a * operands[1] + b;
    case Op::FloorDiv: return indexQuotient(a, b);
    case Op::Mod: return indexRemainder(a, b);
    case Op::Min:
    case Op::Max: return extremum(op, a, b);
    case Op::Abs: return extremum(Op::Max, a, -a);
    case Op::Less: return isNegative(difference());
    case Op::LessEqual: return isNegative(difference() - 1);
    case Op::Equal: return isZero(difference());
    case Op::NotEqual: return negation(isZero(difference()));
    case Op::Not: return -1 - a;
    case Op::ItemSum:
    case Op::ItemMax:
    case Op::ItemOffset: return overItems(op, a);
    case Op::Log2Ceil:
    case Op::PowerOfTwoCeil:
    case Op::Reciprocal32:
    case Op::Reciprocal64: return divisionConstant(op, a);
    case Op::ShiftLeft:
    case Op::ShiftRight:
        if (const auto count = b.asInteger(); count && *count >= 0 && *count < 32)
            return applyToIndices(op == Op::ShiftLeft ? Op::Mul : Op::FloorDiv, {a, std::int64_t{1} << *count});
        return onMachineIntegers(op, operands);
    default: return onMachineIntegers(op, operands);
    }
}

} // namespace tileroll
