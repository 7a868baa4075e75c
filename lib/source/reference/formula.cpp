#include "reference/formula.hpp"

#include "support/stack.hpp"

namespace tileroll::reference {
namespace {

bool isLeaf(const Expr& e) {
    return e.operands().empty() || e.op() == Op::ItemSum || e.op() == Op::ItemMax || e.op() == Op::ItemOffset;
}

Range constant(const Expr& e) {
    return exactly(isFloat(e.type().element) ? keyOf(e.asFloat().value()) : e.asInteger().value());
}

} // namespace

Formula::Formula(const Expr& expression, Mode mode) {
    std::unordered_map<Expr, std::size_t> added;
    add(expression, mode, added);
}

std::size_t Formula::add(const Expr& e, Mode mode, std::unordered_map<Expr, std::size_t>& added) {
    if (stackIsLow())
        return onNewStack([&] { return add(e, mode, added); });
    if (const auto found = added.find(e); found != added.end())
        return found->second;
    if (isLeaf(e)) {
        const Variable* variable = e.asVariable();
        const bool varies = variable && (variable->origin == Origin::Operand || variable->origin == Origin::Position);
        steps_.push_back({.leaf = e, .varies = varies});
        return added[e] = steps_.size() - 1;
    }
    std::vector<std::size_t> operands;
    for (const Expr& operand : e.operands())
        operands.push_back(add(operand, mode, added));
    const std::size_t arity = e.op() == Op::Select || e.op() == Op::Fma ? 3 : std::min<std::size_t>(operands.size(), 2);
    const Operation operation{e.op(), e.type().element, e.operand(0).type().element, static_cast<int>(arity), mode};
    std::size_t result =
        add(operation, {operands[0], operands[std::min<std::size_t>(arity - 1, 1)], operands[arity - 1]});
    for (std::size_t next = arity; next < operands.size(); ++next)
        result = add(operation, {result, operands[next], result});
    return added[e] = result;
}

std::size_t Formula::add(const Operation& operation, std::array<std::size_t, 3> operands) {
    const bool varies = std::ranges::any_of(operands, [&](std::size_t operand) { return steps_[operand].varies; });
    steps_.push_back({.operation = operation, .operands = operands, .varies = varies});
    return steps_.size() - 1;
}

void Formula::run(Step& step) {
    const Step& a = steps_[step.operands[0]];
    const Step& b = steps_[step.operands[1]];
    const Step& c = steps_[step.operands[2]];
    for (std::size_t i = 0; i < step.values.size(); ++i)
        step.values[i] = reference::evaluate(step.operation, a[i], b[i], c[i]);
}

void Formula::prepare(const Uniform& uniform) {
    for (Step& step : steps_) {
        if (step.varies)
            continue;
        if (step.leaf)
            step.values[0] = step.leaf.op() == Op::Constant ? constant(step.leaf) : uniform(step.leaf);
        else
            run(step);
    }
}

void Formula::evaluate(const Varying& varying, std::span<Range> results) {
    for (Step& step : steps_) {
        if (!step.varies)
            continue;
        step.values.resize(results.size());
        if (step.leaf)
            varying(*step.leaf.asVariable(), step.values);
        else
            run(step);
    }
    for (std::size_t i = 0; i < results.size(); ++i)
        results[i] = steps_.back()[i];
}

} // namespace tileroll::reference
