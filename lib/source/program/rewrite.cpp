#include "program/rewrite.hpp"

#include <tileroll/error.hpp>

#include <algorithm>
#include <unordered_set>
#include <utility>

namespace tileroll::ir {
namespace {

template <class MaybeConstValue, class Visit>
void forEachExpression(MaybeConstValue& value, Visit&& visit) {
    for (auto& size : value.shape)
        visit(size);
    if (auto* map = std::get_if<Map>(&value.operation))
        visit(map->body);
    if (auto* join = std::get_if<JoinItems>(&value.operation))
        visit(join->offset);
    if (auto* reindex = std::get_if<Reindex>(&value.operation))
        for (auto& index : reindex->index)
            visit(index);
    if (auto* scatter = std::get_if<Scatter>(&value.operation))
        for (auto& index : scatter->index)
            visit(index);
}

std::size_t at(ValueId id) {
    return static_cast<std::size_t>(id);
}

bool changesNothing(const Program& program, const Value& value) {
    if (value.operands.size() != 1)
        return false;
    const Value& source = program[value.operands.front()];
    if (source.shape != value.shape || source.perItem != value.perItem)
        return false;
    if (const auto* reindex = std::get_if<Reindex>(&value.operation)) {
        for (int axis = 0; axis < std::ssize(reindex->index); ++axis)
            if (reindex->index[axis] != positionVariable(axis))
                return false;
        return true;
    }
    return std::holds_alternative<Reshape>(value.operation);
}

/// Also drops the device splits that no live value names.
std::vector<bool> findLive(Program& program) {
    std::unordered_map<Expr, ValueId> sizesOf;
    for (const DeviceSplit& split : program.deviceSplits)
        sizesOf.insert({{split.size, split.sizes}, {split.offset, split.sizes}});
    std::vector<bool> live(program.values.size());
    for (const Output& output : program.outputs)
        live[at(output.value)] = true;
    std::unordered_set<Expr> seen;
    const auto visit = [&](const Expr& node) {
        if (const auto found = sizesOf.find(node); found != sizesOf.end())
            live[at(found->second)] = true;
        return node.time() == Time::Kernel && seen.insert(node).second;
    };
    for (std::size_t i = live.size(); i-- > 0;) {
        if (!live[i])
            continue;
        for (const ValueId operand : program.values[i].operands)
            live[at(operand)] = true;
        if (!sizesOf.empty())
            forEachExpression(program.values[i], [&](const Expr& e) { walk(e, visit); });
    }
    std::erase_if(program.deviceSplits,
                  [&](const DeviceSplit& split) { return !seen.contains(split.size) && !seen.contains(split.offset); });
    return live;
}

/// The least value of a size at which `holds` is not provably false.
std::int64_t leastAllowed(const Expr& holds, const Expr& size) {
    std::int64_t least = 0;
    for (std::int64_t step = 1 << 16; step > 0; step /= 2) {
        Variable small = *size.asVariable();
        small.highest = least + step - 1;
        if (substitute(holds, {{size, variable(small)}}).isFalse())
            least += step;
    }
    return least;
}

} // namespace

std::vector<Expr> expressionsOf(const Value& value) {
    std::vector<Expr> all;
    forEachExpression(value, [&](const Expr& e) { all.push_back(e); });
    return all;
}

void rewriteExpressions(Value& value, const std::function<Expr(const Expr&)>& rewrite) {
    forEachExpression(value, [&](Expr& e) { e = rewrite(e); });
}

Program withValuesRebuilt(const Program& program, const std::function<ValueId(Program&, Value)>& rebuild) {
    Program result = program;
    result.values.clear();
    std::vector<ValueId> numbers;
    for (Value value : program.values) {
        for (ValueId& operand : value.operands)
            operand = numbers[at(operand)];
        numbers.push_back(rebuild(result, std::move(value)));
    }
    for (Output& output : result.outputs)
        output.value = numbers[at(output.value)];
    for (DeviceSplit& split : result.deviceSplits)
        split.sizes = numbers[at(split.sizes)];
    return result;
}

ValueId append(Program& program, Value value) {
    program.values.push_back(std::move(value));
    return static_cast<ValueId>(program.values.size() - 1);
}

bool isBroadcast(const Program& program, const Value& value) {
    if (value.operands.size() != 1)
        return false;
    const auto* reindex = std::get_if<Reindex>(&value.operation);
    if (!reindex)
        return std::holds_alternative<Reshape>(value.operation);
    const auto keepsAxis = [&](const Expr& position, const Expr& size) {
        const Variable* axis = position.asVariable();
        return size == Expr(1) || (axis && axis->origin == Origin::Position && value.shape[axis->id] == size);
    };
    return std::ranges::equal(reindex->index, program[value.operands[0]].shape, keepsAxis);
}

bool usesOperands(const Expr& e) {
    return std::ranges::any_of(variablesOf(e), [](const Expr& v) { return v.asVariable()->origin == Origin::Operand; });
}

std::string describe(const Requirement& requirement) {
    return describe(requirement, [](const Expr& e) { return toString(e); });
}

std::string describe(const Requirement& requirement, const std::function<std::string(const Expr&)>& show) {
    std::string text = requirement.message;
    std::size_t from = 0;
    for (const Expr& e : requirement.shown)
        if (from = text.find("{}", from); from != std::string::npos)
            text.replace(from, 2, show(e));
    return text;
}

std::map<std::string, Expr> symbolsOf(const Program& program) {
    std::map<std::string, Expr> symbols;
    for (const ScalarInput& scalar : program.scalars)
        symbols.emplace(scalar.variable.asVariable()->name, scalar.variable);
    for (const Buffer& buffer : program.buffers)
        if (buffer.role != Buffer::Role::Output)
            for (const Axis& axis : buffer.shape)
                for (const Expr& symbol : variablesOf(axis.size))
                    symbols.emplace(symbol.asVariable()->name, symbol);
    return symbols;
}

bool hasListInput(const Program& program) {
    return std::ranges::any_of(program.scalars, [](const ScalarInput& s) { return s.variable.perItem(); }) ||
           std::ranges::any_of(program.buffers,
                               [](const Buffer& b) { return b.perItem && b.role != Buffer::Role::Output; });
}

void replaceVariables(Program& program, const Substitution& replacements) {
    Rewriter rewriter([&](const Expr& e, Rewriter& self) -> Expr {
        const Variable* known = e.asVariable();
        if (!known)
            return {};
        if (const auto found = replacements.find(e); found != replacements.end())
            return found->second;
        Variable bounded = *known;
        bounded.lowest = self(known->lowest);
        bounded.highest = self(known->highest);
        return variable(std::move(bounded));
    });
    const auto rewrite = [&](Expr& e) { e = rewriter(e); };

    for (Requirement& requirement : program.requirements) {
        rewrite(requirement.holds);
        std::ranges::for_each(requirement.shown, rewrite);
        if (requirement.holds.isFalse())
            throw Error(describe(requirement));
    }
    std::erase_if(program.requirements, [](const Requirement& requirement) { return requirement.holds.isTrue(); });
    for (Buffer& buffer : program.buffers)
        for (Axis& axis : buffer.shape)
            rewrite(axis.size);
    for (ScalarInput& scalar : program.scalars)
        rewrite(scalar.variable);
    for (Value& value : program.values)
        forEachExpression(value, rewrite);
    for (DeviceSplit& split : program.deviceSplits)
        for (Expr* e : {&split.length, &split.size, &split.offset})
            rewrite(*e);
    rewrite(program.items);
}

void useRequiredBounds(Program& program) {
    // Each costs a search, and real programs have a handful.
    constexpr std::size_t mostExamined = 32;
    std::map<Expr, std::int64_t> bounds;
    for (const Requirement& requirement :
         std::span(program.requirements).first(std::min(mostExamined, program.requirements.size()))) {
        const std::vector<Expr> sizes = variablesOf(requirement.holds);
        if (sizes.size() == 1 && sizes[0].asVariable()->origin == Origin::Size && sizes[0].asVariable()->lowest)
            bounds[sizes[0]] = std::max(bounds[sizes[0]], leastAllowed(requirement.holds, sizes[0]));
    }
    Substitution there, back;
    for (const auto& [size, least] : bounds) {
        Variable bounded = *size.asVariable();
        bounded.lowest = least;
        if (least > 0)
            back.emplace(there[size] = variable(bounded), size);
    }
    if (there.empty())
        return;
    // The bounds would prove the requirements from which they came.
    std::vector<Requirement> requirements = std::exchange(program.requirements, {});
    replaceVariables(program, there);
    replaceVariables(program, back);
    program.requirements = std::move(requirements);
}

void dropUnusedValues(Program& program) {
    const std::vector<bool> live = findLive(program);
    std::vector<Value> all = std::move(program.values);
    program.values.clear();
    std::vector<ValueId> renumbered(all.size());
    for (std::size_t i = 0; i < all.size(); ++i) {
        if (!live[i])
            continue;
        for (ValueId& operand : all[i].operands)
            operand = renumbered[at(operand)];
        if (changesNothing(program, all[i])) {
            renumbered[i] = all[i].operands.front();
        } else {
            renumbered[i] = static_cast<ValueId>(program.values.size());
            program.values.push_back(std::move(all[i]));
        }
    }
    for (Output& output : program.outputs)
        output.value = renumbered[at(output.value)];
    for (DeviceSplit& split : program.deviceSplits)
        split.sizes = renumbered[at(split.sizes)];
}

} // namespace tileroll::ir
