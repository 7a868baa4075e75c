#include "program/multiply_adds.hpp"

#include <algorithm>
#include <map>

namespace tileroll::ir {
namespace {

bool isFloatPair(const Expr& e, Op op) {
    return e.op() == op && isFloat(e.type().element) && e.operands().size() == 2 && e.time() == Time::Kernel;
}

std::optional<int> operandNumberOf(const Expr& e) {
    const Variable* v = e.asVariable();
    return v && v->origin == Origin::Operand ? std::optional(v->id) : std::nullopt;
}

Expr withOperandsReplaced(const Expr& e, const std::function<Expr(int, DataType)>& replacement) {
    return Rewriter([&](const Expr& node, Rewriter&) {
        const auto number = operandNumberOf(node);
        return number ? replacement(*number, node.type().element) : Expr();
    })(e);
}

/// Works on formulas: the bodies of Maps, with operands numbered as values are, so that all of them can be compared.
class MultiplyAddFuser {
public:
    explicit MultiplyAddFuser(Program& program) : program_(program) {
        for (const Value& value : program.values)
            survey(value);
        for (const Output& output : program.outputs)
            countUse(elementOf(output.value));
    }

    void run() {
        for (std::size_t id = 0; id < formulas_.size(); ++id) {
            const Expr fused =
                Rewriter([this](const Expr& e, Rewriter& inner) { return fuse(e, inner); })(formulas_[id]);
            if (fused != formulas_[id])
                setBody(program_.values[id], formulas_[id] = fused);
        }
    }

private:
    using Factors = std::pair<Expr, Expr>;

    /// Sees through copies, such as `.float()` of a narrow float.
    Expr elementOf(ValueId id) const {
        const Expr& formula = formulas_[std::size_t(id)];
        return formula && operandNumberOf(formula) ? formula : operandVariable(int(id), program_[id].type);
    }

    /// No expression unless `e` is a product, or stands for one.
    Expr productIn(const Expr& e) const {
        const auto id = operandNumberOf(e);
        const Expr& formula = id ? formulas_[std::size_t(*id)] : e;
        return formula && isFloatPair(formula, Op::Mul) ? formula : Expr();
    }

    static Factors keyOf(const Expr& product) { return std::minmax(product.operand(0), product.operand(1)); }

    void countUse(const Expr& e) {
        if (const Expr product = productIn(e))
            ++uses_[keyOf(product)];
    }

    void survey(const Value& value) {
        const auto* map = std::get_if<Map>(&value.operation);
        if (!map) {
            const auto* reduce = std::get_if<Reduce>(&value.operation);
            bool follows = reduce && reduce->kind != ReduceKind::Sum;
            for (const ValueId operand : value.operands) {
                countUse(elementOf(operand));
                follows = follows || followsExtreme_[std::size_t(operand)];
            }
            formulas_.emplace_back();
            followsExtreme_.push_back(follows);
            return;
        }
        const Expr formula =
            withOperandsReplaced(map->body, [&](int number, DataType) { return elementOf(value.operands[number]); });
        walk(formula, [&](const Expr& node) {
            std::ranges::for_each(node.operands(), [&](const Expr& operand) { countUse(operand); });
            return true;
        });
        formulas_.push_back(formula);
        followsExtreme_.push_back(followsExtreme(formula));
    }

    bool followsExtreme(const Expr& formula) const {
        bool follows = false;
        walk(formula, [&](const Expr& node) {
            const auto id = operandNumberOf(node);
            const bool isExtreme = (node.op() == Op::Max || node.op() == Op::Min) && isFloat(node.type().element);
            follows = follows || isExtreme || (id && followsExtreme_[std::size_t(*id)]);
            return node.time() == Time::Kernel;
        });
        return follows;
    }

    Expr fuse(const Expr& sum, Rewriter& inner) const {
        if (!isFloatPair(sum, Op::Add) && !isFloatPair(sum, Op::Sub))
            return {};
        for (const std::size_t side : {0, 1}) {
            const Expr product = productIn(sum.operand(side));
            if (!product || followsExtreme(sum.operand(1 - side)))
                continue;
            if (const auto uses = uses_.find(keyOf(product)); uses == uses_.end() || uses->second > 1)
                continue;
            Expr factor = inner(product.operand(0));
            Expr addend = inner(sum.operand(1 - side));
            if (sum.op() == Op::Sub)
                (side == 0 ? addend : factor) = apply(Op::Neg, {side == 0 ? addend : factor});
            return apply(Op::Fma, {factor, inner(product.operand(1)), addend});
        }
        return {};
    }

    static void setBody(Value& value, const Expr& formula) {
        value.operands.clear();
        std::get<Map>(value.operation).body = withOperandsReplaced(formula, [&](int id, DataType type) {
            value.operands.push_back(ValueId(id));
            return operandVariable(int(value.operands.size()) - 1, type);
        });
    }

    Program& program_;
    /// By value. No expression for one that is no Map.
    std::vector<Expr> formulas_;
    std::vector<bool> followsExtreme_;
    std::map<Factors, int> uses_;
};

} // namespace

Program withMultiplyAddsFused(Program program) {
    MultiplyAddFuser(program).run();
    return program;
}

} // namespace tileroll::ir
