#include <tileroll/unstable/expression.hpp>

#include "support/stack.hpp"

#include <unordered_set>

namespace tileroll {
namespace {

std::vector<Expr> operandsOf(const Expr& e, Op op, std::int64_t neutral) {
    if (e.op() == op)
        return {e.operands().begin(), e.operands().end()};
    return e.asInteger() == neutral ? std::vector<Expr>{} : std::vector{e};
}

} // namespace

Expr Rewriter::operator()(const Expr& e) {
    if (!e)
        return e;
    if (const auto found = done_.find(e); found != done_.end())
        return found->second;
    if (stackIsLow())
        return onNewStack([&] { return (*this)(e); });
    Expr result = rule_ ? rule_(e, *this) : Expr();
    if (!result)
        result = rebuild(e);
    return done_[e] = result;
}

Expr Rewriter::rebuild(const Expr& e) {
    std::vector<Expr> operands;
    operands.reserve(e.operands().size());
    for (const Expr& operand : e.operands())
        operands.push_back((*this)(operand));
    return withOperands(e, std::move(operands));
}

Expr substitute(const Expr& e, const Substitution& replacements) {
    return Rewriter([&](const Expr& node, Rewriter&) {
        const auto found = replacements.find(node);
        return found == replacements.end() ? Expr() : found->second;
    })(e);
}

void walk(const Expr& e, const std::function<bool(const Expr&)>& visit) {
    if (!e)
        return;
    std::unordered_set<const Node*> seen;
    for (std::vector pending{&e}; !pending.empty();) {
        const Expr& next = *pending.back();
        pending.pop_back();
        if (seen.insert(&next.node()).second && visit(next))
            for (auto operand = next.operands().rbegin(); operand != next.operands().rend(); ++operand)
                pending.push_back(&*operand);
    }
}

std::vector<Expr> variablesOf(const Expr& e) {
    std::vector<Expr> variables;
    walk(e, [&](const Expr& node) {
        if (node.asVariable())
            variables.push_back(node);
        return true;
    });
    return variables;
}

bool dependsOn(const Expr& e, const Expr& variable) {
    bool found = false;
    walk(e, [&](const Expr& node) {
        found |= node == variable;
        return !found && node.time() >= variable.time();
    });
    return found;
}

std::vector<Expr> termsOf(const Expr& e) {
    return operandsOf(e, Op::Add, 0);
}

std::vector<Expr> factorsOf(const Expr& e) {
    return operandsOf(e, Op::Mul, 1);
}

std::vector<Expr> conjunctsOf(const Expr& e) {
    return operandsOf(e, Op::And, 1);
}

} // namespace tileroll
