#include "expression/polynomial.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace tileroll {
namespace {

/// Python's, loosest first.
enum Precedence : std::uint8_t { Any, Or, And, Not, Comparison, BitOr, BitXor, BitAnd, Shift, Sum, Product, Unary };

struct Infix {
    std::string_view symbol;
    Precedence precedence;
};

std::optional<Infix> infixOf(const Expr& e) {
    const bool logical = e.type().element == DataType::Bool;
    switch (e.op()) {
    case Op::Add: return Infix{" + ", Sum};
    case Op::Sub: return Infix{" - ", Sum};
    case Op::Mul: return Infix{" * ", Product};
    case Op::Div: return Infix{" / ", Product};
    case Op::FloorDiv: return Infix{" // ", Product};
    case Op::Mod: return Infix{" % ", Product};
    case Op::Less: return Infix{" < ", Comparison};
    case Op::LessEqual: return Infix{" <= ", Comparison};
    case Op::Equal: return Infix{" == ", Comparison};
    case Op::NotEqual: return Infix{" != ", Comparison};
    case Op::And: return logical ? Infix{" and ", And} : Infix{" & ", BitAnd};
    case Op::Or: return logical ? Infix{" or ", Or} : Infix{" | ", BitOr};
    case Op::Xor: return Infix{" ^ ", BitXor};
    case Op::ShiftLeft: return Infix{" << ", Shift};
    case Op::ShiftRight: return Infix{" >> ", Shift};
    default: return std::nullopt;
    }
}

std::string constantText(const Expr& e) {
    if (e.type().element == DataType::Bool)
        return e.isTrue() ? "True" : "False";
    if (const auto value = e.asInteger())
        return std::to_string(*value);
    const double value = *e.asFloat();
    const std::string text =
        e.type().element == DataType::F64 ? fmt::to_string(value) : fmt::to_string(static_cast<float>(value));
    return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

class Writer {
public:
    std::string text(const Expr& e) {
        write(e, Any);
        if (text_.size() > longest) {
            text_.resize(longest);
            text_ += "...";
        }
        return text_;
    }

private:
    static constexpr std::size_t longest = 600;

    template <class Body>
    void bracket(Precedence own, int context, Body body) {
        text_ += own < context ? "(" : "";
        body();
        text_ += own < context ? ")" : "";
    }

    void write(const Expr& e, int context) {
        if (text_.size() > longest)
            return;
        if (++depth_ > longest)
            text_ += "...";
        else
            writeNode(e, context);
        --depth_;
    }

    void writeNode(const Expr& e, int context) {
        const auto infix = infixOf(e);
        if (e.op() == Op::Constant)
            text_ += constantText(e);
        else if (const Variable* v = e.asVariable())
            text_ += v->origin == Origin::StarSize ? fmt::format("{}[{}]", v->name, v->axis)
                     : v->name.empty()             ? fmt::format("v{}", v->id)
                                                   : v->name;
        else if (e.type().isIndex && (e.op() == Op::Add || e.op() == Op::Mul))
            bracket(infix->precedence, context, [&] { writeSum(Polynomial(e).terms()); });
        else if (infix && infix->precedence == Comparison && e.operand(0).type().isIndex)
            bracket(Comparison, context, [&] { writeComparison(Polynomial(e.operand(0)), infix->symbol); });
        else if (infix)
            bracket(infix->precedence, context, [&] { writeInfix(e, *infix); });
        else if (e.op() == Op::Neg || e.op() == Op::Not)
            writePrefix(e, context);
        else
            writeCall(e);
    }

    void writeInfix(const Expr& e, Infix infix) {
        write(e.operand(0), infix.precedence + (infix.precedence == Comparison));
        for (const Expr& operand : e.operands().subspan(1)) {
            text_ += infix.symbol;
            write(operand, infix.precedence + 1);
        }
    }

    void writePrefix(const Expr& e, int context) {
        const bool logical = e.type().element == DataType::Bool;
        bracket(logical ? Not : Unary, context, [&] {
            text_ += logical ? "not " : e.op() == Op::Neg ? "-" : "~";
            write(e.operand(0), logical ? Not : Unary);
        });
    }

    void writeCall(const Expr& e) {
        const std::string_view type = e.type().isIndex ? "index" : nameOf(e.type().element);
        text_ += e.op() == Op::Call ? e.callee() : e.op() == Op::Cast ? type : nameOf(e.op());
        text_ += '(';
        for (std::size_t i = 0; i < e.operands().size(); ++i) {
            text_ += i ? ", " : "";
            write(e.operand(i), Any);
        }
        if (e.op() == Op::Bitcast || e.op() == Op::RoundStochastic)
            text_ += fmt::format(", {}", type);
        if (e.op() == Op::Broadcast)
            text_ += fmt::format(", {}", e.type().lanes);
        text_ += ')';
    }

    void writeSum(std::vector<Term> terms) {
        std::stable_partition(terms.begin(), terms.end(), [](const Term& term) { return term.coefficient > 0; });
        text_ += terms.empty() ? "0" : "";
        for (std::size_t i = 0; i < terms.size(); ++i) {
            const Term& term = terms[i];
            const bool negative = term.coefficient < 0;
            text_ += i == 0 ? (negative ? "-" : "") : (negative ? " - " : " + ");
            const std::string magnitude = std::to_string(term.coefficient).substr(negative);
            const bool bare = magnitude == "1" && !term.atoms.empty();
            text_ += bare ? "" : magnitude;
            for (std::size_t j = 0; j < term.atoms.size(); ++j) {
                text_ += j == 0 && bare ? "" : " * ";
                write(term.atoms[j], bare && term.atoms.size() == 1 && (i > 0 || !negative) ? Product : Unary);
            }
        }
    }

    /// With the negative terms moved to the right.
    void writeComparison(const Polynomial& p, std::string_view symbol) {
        std::vector<Term> sides[2];
        for (Term term : p.terms()) {
            const bool moves = term.coefficient < 0 && term.coefficient != INT64_MIN;
            term.coefficient = moves ? -term.coefficient : term.coefficient;
            sides[moves].push_back(std::move(term));
        }
        writeSum(sides[0]);
        text_ += symbol;
        writeSum(sides[1]);
    }

    std::string text_;
    std::size_t depth_ = 0;
};

} // namespace

std::string_view nameOf(Op op) {
    // clang-format off
    static constexpr auto names = std::to_array<std::string_view>({
        "constant", "variable",
        "add", "sub", "mul", "div", "neg", "fma", "floor_div", "mod", "min", "max", "abs", "pow",
        "less", "less_equal", "equal", "not_equal",
        "and", "or", "xor", "not", "shift_left", "shift_right",
        "select", "cast", "bitcast", "round_stochastic",
        "floor", "ceil", "round", "trunc", "sqrt", "exp", "exp2", "expm1", "log", "log2", "log1p", "sin", "cos", "tanh",
        "tan", "asin", "acos", "atan", "sinh", "cosh", "asinh", "acosh", "atanh", "log10", "erfc", "erf", "atan2", "copy_sign",
        "item_sum", "item_max", "item_offset",
        "log2_ceil", "power_of_two_ceil", "reciprocal32", "reciprocal64",
        "broadcast", "pack", "extract", "permute", "call"});
    // clang-format on
    static_assert(names.size() == static_cast<std::size_t>(Op::Call) + 1);
    return names[static_cast<std::size_t>(op)];
}

std::string toString(const Expr& e) {
    return e ? Writer().text(e) : "None";
}

} // namespace tileroll
