#include "codegen/expression_printer.hpp"

#include "support/stack.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

namespace tileroll {
namespace {

constexpr std::int64_t largest32 = std::numeric_limits<std::int32_t>::max();

std::optional<std::int64_t> magnitudeOf(const Expr& index) {
    const Interval range = rangeOf(index);
    if (!range.lowest || !range.highest || *range.lowest < -largest32 || *range.highest > largest32)
        return std::nullopt;
    return std::max(-*range.lowest, *range.highest);
}

bool isNegative(const Expr& term) {
    return (term.op() == Op::Mul ? term.operand(0) : term).asInteger().value_or(0) < 0;
}

std::string floatLiteral(double value, DataType type) {
    if (std::isnan(value))
        return fmt::format("not_a_number<{}>()", nameOf(type));
    if (std::isinf(value))
        return fmt::format("{}infinity<{}>()", value < 0 ? "-" : "", nameOf(type));
    std::string text = type == DataType::F32 ? fmt::format("{}", float(value)) : fmt::format("{}", value);
    if (text.find_first_of(".e") == std::string::npos)
        text += ".0";
    return type == DataType::F32 ? text + "f" : text;
}

std::string literal(const Expr& e) {
    const DataType type = e.type().element;
    if (type == DataType::Bool)
        return e.isTrue() ? "true" : "false";
    if (isFloat(type)) {
        const std::string text = floatLiteral(*e.asFloat(), computeType(type));
        return type == computeType(type) ? text : fmt::format("cast<{}>({})", nameOf(type), text);
    }
    const std::int64_t value = *e.asInteger();
    const bool isLowest = value == std::numeric_limits<std::int64_t>::min();
    if (type == DataType::I32)
        return value < -largest32 ? "(-2147483647 - 1)" : std::to_string(value);
    if (e.type().isIndex && !isLowest)
        return std::to_string(value);
    return fmt::format("{}({})", nameOf(type), isLowest ? std::to_string(value + 1) + " - 1" : std::to_string(value));
}

/// A float constant that is neither zero nor NaN, for which `minimum` and `maximum` take extra steps.
bool isPlainBound(const Expr& e) {
    return std::abs((e.op() == Op::Broadcast ? e.operand(0) : e).asFloat().value_or(0)) > 0;
}

} // namespace

std::string typeName(Type type) {
    return type.lanes == 1 ? std::string(nameOf(type.element))
                           : fmt::format("Vec<{}, {}>", nameOf(type.element), type.lanes);
}

bool fitsIn32Bits(const Expr& index) {
    return index.type().isIndex && magnitudeOf(index).has_value();
}

void ExpressionPrinter::spell(const Expr& variable, std::string text, bool narrow) {
    variables_[variable] = {std::move(text), Primary, narrow};
}

std::string ExpressionPrinter::bracketed(const Text& text, Precedence least) {
    return text.precedence < least ? "(" + text.text + ")" : text.text;
}

ExpressionPrinter::Text ExpressionPrinter::widened(const Text& text) {
    return text.narrow ? Text{"i64(" + text.text + ")"} : text;
}

ExpressionPrinter::Text ExpressionPrinter::function(const std::string& name, std::span<const Expr> arguments) const {
    std::vector<std::string> texts;
    for (const Expr& argument : arguments)
        texts.push_back(print(argument).text);
    return {fmt::format("{}({})", name, fmt::join(texts, ", "))};
}

ExpressionPrinter::Text ExpressionPrinter::infix(const Expr& e, std::string_view symbol, Precedence precedence) const {
    // Only arithmetic chains to the left without brackets: mixed logic is easy to misread.
    const auto tighter = Precedence(precedence + 1);
    std::string text = operand(e.operand(0), precedence >= Sum ? precedence : tighter);
    for (const Expr& next : e.operands().subspan(1))
        text += fmt::format(" {} {}", symbol, operand(next, tighter));
    return {text, precedence};
}

ExpressionPrinter::Text ExpressionPrinter::printSum(const std::vector<Expr>& unordered) const {
    std::vector<Expr> terms = unordered;
    std::ranges::stable_sort(terms, {}, isNegative);
    std::int64_t magnitude = 0;
    std::vector<Text> texts;
    for (const Expr& term : terms) {
        magnitude += magnitudeOf(term).value_or(largest32 + 1);
        texts.push_back(print(isNegative(term) && !texts.empty() ? -term : term));
    }
    if (texts.size() <= 1)
        return texts.empty() ? Text{"0", Primary, true} : texts.front();
    if (magnitude > largest32 && texts[1].narrow)
        texts[0] = widened(texts[0]);
    std::string text = bracketed(texts[0], Sum);
    for (std::size_t i = 1; i < terms.size(); ++i)
        text += (isNegative(terms[i]) ? " - " : " + ") + bracketed(texts[i], Product);
    return {text, Sum, std::ranges::all_of(texts, &Text::narrow)};
}

ExpressionPrinter::Text ExpressionPrinter::printProduct(const Expr& e) const {
    if (e.operand(0) == Expr(-1)) {
        const Text negated = fitsIn32Bits(e) ? print(-e) : widened(print(-e));
        return {"-" + bracketed(negated, Product), Product, negated.narrow};
    }
    std::vector<Text> texts;
    for (const Expr& factor : e.operands())
        texts.push_back(print(factor));
    if (!fitsIn32Bits(e) && texts[0].narrow)
        texts[1] = widened(texts[1]);
    std::string text = bracketed(texts[0], Product);
    for (std::size_t i = 1; i < texts.size(); ++i)
        text += " * " + bracketed(texts[i], Unary);
    return {text, Product, std::ranges::all_of(texts, &Text::narrow)};
}

ExpressionPrinter::Text ExpressionPrinter::printIndex(const Expr& e) const {
    switch (e.op()) {
    case Op::Add: return printSum(termsOf(e));
    case Op::Mul: return printProduct(e);
    case Op::Min: return function("index_min", e.operands());
    case Op::Max: return function("index_max", e.operands());
    case Op::Cast: {
        const Expr& value = e.operand(0);
        return {function(fitsIn32Bits(e) ? "i32" : "i64", {&value, 1}).text, Primary, fitsIn32Bits(e)};
    }
    case Op::FloorDiv:
    case Op::Mod: {
        const Text dividend = print(e.operand(0));
        const std::int64_t divisor = e.operand(1).asInteger().value_or(0);
        const bool isMod = e.op() == Op::Mod;
        const bool narrow = dividend.narrow && divisor <= largest32;
        // Shifts and masks floor whatever the sign, and spare the compiler from proving it.
        if (divisor > 0 && std::has_single_bit(std::uint64_t(divisor)))
            return {fmt::format("({} {} {})", bracketed(dividend, Product), isMod ? "&" : ">>",
                                isMod ? divisor - 1 : std::countr_zero(std::uint64_t(divisor))),
                    Primary, narrow};
        if (divisor > 0 && isNonNegative(e.operand(0)))
            return {fmt::format("({} {} {})", bracketed(dividend, Product), isMod ? "%" : "/", divisor), Primary,
                    narrow};
        return {
            fmt::format("index_{}({}, {})", nameOf(e.op()), widened(dividend).text, widened(print(e.operand(1))).text)};
    }
    default: return function(std::string(nameOf(e.op())), e.operands());
    }
}

ExpressionPrinter::Text ExpressionPrinter::printIndexComparison(const Expr& e, bool negated) const {
    std::vector<Expr> left;
    std::vector<Expr> right;
    for (const Expr& term : termsOf(e.operand(0) - e.operand(1)))
        isNegative(term) ? right.push_back(-term) : left.push_back(term);
    const std::string_view symbol = e.op() == Op::Less ? "<" : negated ? "!=" : "==";
    return {fmt::format("{} {} {}", bracketed(printSum(left), Sum), symbol, bracketed(printSum(right), Sum)),
            Comparison};
}

ExpressionPrinter::Text ExpressionPrinter::printCast(const Expr& e) const {
    const Expr& value = e.operand(0);
    const DataType to = e.type().element;
    const std::string text = print(value).text;
    if (!value.type().isIndex)
        return {fmt::format("cast<{}>({})", nameOf(to), text)};
    if (to == DataType::I32 || to == DataType::I64)
        return {fmt::format("{}({})", nameOf(to), text)};
    return {fmt::format("cast<{}>(i64({}))", nameOf(to), text)};
}

ExpressionPrinter::Text ExpressionPrinter::printCall(const Expr& e) const {
    if (e.callee() == "column")
        return {fmt::format("{}[{}]", print(e.operand(0)).text, print(e.operand(1)).text)};
    return function(e.operands().empty() ? fmt::format("{}<{}>", e.callee(), e.type().lanes) : e.callee(),
                    e.operands());
}

ExpressionPrinter::Text ExpressionPrinter::print(const Expr& e) const {
    if (stackIsLow())
        return onNewStack([&] { return print(e); });
    const Type type = e.type();
    switch (e.op()) {
    case Op::Constant: {
        const std::string text = literal(e);
        return {text, text.starts_with('-') ? Unary : Primary, fitsIn32Bits(e)};
    }
    case Op::Variable: {
        const auto known = variables_.find(e);
        return known != variables_.end() ? known->second : Text{e.asVariable()->name};
    }
    case Op::Call: return printCall(e);
    case Op::Select: {
        if (e.operand(0).type().lanes > 1)
            return function("select", e.operands());
        const Text ifTrue = print(e.operand(1));
        const Text ifFalse = print(e.operand(2));
        return {fmt::format("{} ? {} : {}", condition(e.operand(0)), bracketed(ifTrue, Logical), ifFalse.text), Choice,
                ifTrue.narrow && ifFalse.narrow};
    }
    default: break;
    }
    if (type.isIndex) {
        Text text = printIndex(e);
        if (e.op() == Op::Min || e.op() == Op::Max)
            text.narrow = true; // perhaps: this only makes what uses it widen first
        return text;
    }

    const auto arithmetic = [&](std::string_view symbol, Precedence precedence) {
        return isFloat(type.element) ? infix(e, symbol, precedence)
                                     : function(fmt::format("wrapping_{}", nameOf(e.op())), e.operands());
    };
    const bool isLogical = type == DataType::Bool;
    const Expr& first = e.operand(0);
    const auto lanesFrom = [&](std::size_t position) {
        std::vector<std::int64_t> lanes;
        for (const Expr& lane : e.operands().subspan(position))
            lanes.push_back(*lane.asInteger());
        return function(fmt::format("{}<{}>", nameOf(e.op()), fmt::join(lanes, ", ")), e.operands().first(position));
    };
    switch (e.op()) {
    case Op::Add: return arithmetic("+", Sum);
    case Op::Sub: return arithmetic("-", Sum);
    case Op::Mul: return arithmetic("*", Product);
    case Op::Div: return infix(e, "/", Product);
    case Op::Neg: return isFloat(type.element) ? Text{"-" + operand(first, Primary), Unary} : arithmetic("-", Unary);
    case Op::Min:
    case Op::Max:
        // One comparison, which gives its second operand for a NaN.
        for (const int side : {0, 1})
            if (isPlainBound(e.operand(side)))
                return function(e.op() == Op::Min ? "lesser" : "greater",
                                std::array{e.operand(side), e.operand(1 - side)});
        return function(e.op() == Op::Min ? "minimum" : "maximum", e.operands());
    case Op::Less: return first.type().isIndex ? printIndexComparison(e, false) : infix(e, "<", Comparison);
    case Op::Equal: return first.type().isIndex ? printIndexComparison(e, false) : infix(e, "==", Comparison);
    case Op::LessEqual: return infix(e, "<=", Comparison);
    case Op::NotEqual: return infix(e, "!=", Comparison);
    case Op::And:
    case Op::Or:
    case Op::Xor: {
        const std::string_view symbol = e.op() == Op::And ? "&&" : e.op() == Op::Or ? "||" : isLogical ? "!=" : "^";
        if (isLogical && e.op() != Op::Xor)
            return infix(e, symbol, Logical);
        return {infix(e, isLogical ? symbol : symbol.substr(0, 1), Comparison).text, Choice};
    }
    case Op::Not:
        if (first.op() == Op::Equal && first.operand(0).type().isIndex)
            return printIndexComparison(first, true);
        return {(type.element == DataType::Bool ? "!" : "~") + operand(first, Primary), Unary};
    case Op::Cast: return printCast(e);
    case Op::Bitcast:
    case Op::RoundStochastic:
        return function(fmt::format("{}<{}>", nameOf(e.op()), nameOf(type.element)), e.operands());
    case Op::Broadcast: return function(fmt::format("splat<{}>", type.lanes), e.operands());
    case Op::Extract: return lanesFrom(1);
    case Op::Permute: return lanesFrom(2);
    default: return function(std::string(nameOf(e.op())), e.operands());
    }
}

} // namespace tileroll
