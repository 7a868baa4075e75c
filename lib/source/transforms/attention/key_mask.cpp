#include "transforms/attention/key_mask.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace tileroll {
namespace {

/// Each with the value that it must have.
using Conditions = std::map<Expr, bool>;

void require(const Expr& condition, bool value, Conditions& found) {
    if (condition.op() == Op::Not)
        return require(condition.operand(0), !value, found);
    if (condition.op() != (value ? Op::And : Op::Or)) {
        found.emplace(condition, value);
        return;
    }
    for (const Expr& part : condition.operands())
        require(part, value, found);
}

/// Adds what must hold for `e` not to be `idle`, which is 0 or -inf.
void requireOtherThan(double idle, const Expr& e, Conditions& found, int steps = 16) {
    const auto follow = [&](std::size_t operand) { requireOtherThan(idle, e.operand(operand), found, steps - 1); };
    const auto isConstant = [&](std::size_t operand) {
        return e.operand(operand).asFloat() == idle || (idle == 0 && e.operand(operand).asInteger() == 0);
    };
    const auto isPositive = [&](std::size_t operand) { return e.operand(operand).asFloat() > 0.0; };
    if (steps == 0)
        return;
    if (e.op() == Op::Select && (isConstant(1) || isConstant(2))) {
        require(e.operand(0), isConstant(2), found);
        follow(isConstant(2) ? 1 : 2);
    } else if (e.op() == Op::Cast && e.operand(0).type() == DataType::Bool && idle == 0) {
        require(e.operand(0), true, found);
    } else if (e.op() == (idle == 0 ? Op::Mul : Op::Add)) {
        follow(0);
        follow(1);
    } else if (idle != 0 && e.op() == Op::Fma) {
        follow(2);
    } else if (e.op() == Op::Cast ||
               (idle != 0 && (e.op() == Op::Sub || ((e.op() == Op::Mul || e.op() == Op::Div) && isPositive(1))))) {
        follow(0);
    } else if (idle != 0 && e.op() == Op::Mul && isPositive(0)) {
        follow(1);
    }
}

Conditions conditionsOf(const AttentionNest& nest) {
    std::vector<Conditions> each;
    if (nest.exponent)
        requireOtherThan(-INFINITY, nest.exponent, each.emplace_back());
    if (nest.values && !nest.values->isRepaired)
        requireOtherThan(0, nest.values->weight, each.emplace_back());
    for (const AttentionNest::RowFold& fold : nest.folds) {
        if (fold.kind == ReduceKind::Sum || fold.kind == ReduceKind::Max)
            requireOtherThan(fold.kind == ReduceKind::Sum ? 0 : -INFINITY, fold.term, each.emplace_back());
        else if (fold.kind != ReduceKind::LogSumExp)
            return {};
    }
    Conditions common = each.empty() ? Conditions() : each.front();
    std::erase_if(common, [&](const auto& wanted) {
        return std::ranges::any_of(each,
                                   [&](const Conditions& other) { return std::ranges::count(other, wanted) == 0; });
    });
    return common;
}

class Linearizer {
public:
    Linearizer(const KernelGraph& graph, const AttentionNest& nest)
        : graph_(graph), nest_(nest), key_(graph.coordinates.variable(nest.keys)) {}

    /// Indices that are all negative just where the condition has this value; none if there are no such.
    std::vector<Expr> negativesOf(const Expr& condition, bool value) const {
        if (condition.op() != Op::Less && condition.op() != Op::LessEqual)
            return {};
        const Expr &lesser = condition.operand(value ? 0 : 1), greater = indexOf(condition.operand(value ? 1 : 0));
        const bool isDistance = lesser.op() == Op::Abs;
        const Expr x = indexOf(isDistance ? lesser.operand(0) : lesser);
        if (!x || !greater)
            return {};
        const Expr limit = greater + (value == (condition.op() == Op::Less) ? 0 : 1);
        return isDistance ? std::vector{x - limit, -x - limit} : std::vector{x - limit};
    }

    /// 0 unless it moves by a constant from key to key.
    std::int64_t slopeOf(const Expr& index) const {
        const Expr slope = coefficientOf(index, key_);
        return slope && !usesKey(index - slope * key_) ? slope.asInteger().value_or(0) : 0;
    }

private:
    bool usesKey(const Expr& e) const { return nest_.computationOf(graph_, {e}).uses.contains(key_); }

    Expr indexOf(const Expr& e) const {
        // No sum of a few of these overflows, and no key lies further out.
        constexpr std::int64_t far = std::int64_t{1} << 58;
        if (e.type().isIndex)
            return e;
        if (e.type() != DataType::I64 && e.type() != DataType::I32)
            return {};
        if (e.op() == Op::Cast && e.operand(0).type().isIndex && rangeOf(e.operand(0)).lowest >= 0 &&
            e.time() == Time::Kernel)
            return e.operand(0);
        if (!usesKey(e))
            return max(min(cast(Type::index(), e), far), -far);
        std::vector<Expr> parts;
        for (const Expr& operand : e.operands())
            if (!parts.emplace_back(indexOf(operand)))
                return {};
        const bool scales = e.op() == Op::Mul && std::ranges::any_of(parts, [](const Expr& part) {
                                return part.asInteger() >= -8 && part.asInteger() <= 8;
                            });
        return e.op() == Op::Cast  ? parts[0]
               : e.op() == Op::Add ? parts[0] + parts[1]
               : e.op() == Op::Sub ? parts[0] - parts[1]
               : e.op() == Op::Neg ? -parts[0]
               : scales            ? parts[0] * parts[1]
                                   : Expr();
    }

    const KernelGraph& graph_;
    const AttentionNest& nest_;
    Expr key_;
};

} // namespace

KeyMask::KeyMask(const KernelGraph& graph, const AttentionNest& nest) {
    const Linearizer linear(graph, nest);
    const Expr key = graph.coordinates.variable(nest.keys);
    for (const auto& [condition, value] : conditionsOf(nest)) {
        const auto uses = nest.computationOf(graph, {condition}).uses;
        if (std::ranges::any_of(nest.scores, [&](const auto& scores) { return uses.contains(scores.result); }))
            continue;
        const std::vector<Expr> negatives = linear.negativesOf(condition, value);
        if (negatives.empty() ||
            std::ranges::any_of(negatives, [&](const Expr& index) { return linear.slopeOf(index) == 0; })) {
            rest = rest & (value ? condition : logicalNot(condition));
            continue;
        }
        settled.emplace(condition, boolean(value));
        for (const Expr& index : negatives) {
            const std::int64_t slope = linear.slopeOf(index);
            const Expr start = index - slope * key;
            slope > 0 ? ends.push_back(ceilDiv(-start, slope)) : firsts.push_back(floorDiv(start, -slope) + 1);
        }
    }
}
} // namespace tileroll
