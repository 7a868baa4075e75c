#include "program/index_counts.hpp"

#include "program/rewrite.hpp"
#include "program/scatters.hpp"

#include <fmt/format.h>
#include <numeric>
#include <optional>
#include <set>

namespace tileroll::ir {
namespace {

ValueId addTotal(Program& program, ValueId id) {
    const Value terms = program[id];
    std::vector<int> axes(terms.shape.size());
    std::iota(axes.begin(), axes.end(), 0);
    if (!axes.empty())
        id =
            append(program,
                   {Reduce{ReduceKind::Sum, axes}, {id}, terms.type, std::vector<Expr>(axes.size(), 1), terms.perItem});
    if (!terms.perItem)
        return append(program, {Reshape{}, {id}, terms.type});
    id = append(program, {Reshape{}, {id}, terms.type, {1}, true});
    return addTotal(program, append(program, {JoinItems{0, itemIndex()}, {id}, terms.type, {itemCount()}}));
}

/// Over all items and all the tensors of its index, each element of which counts once.
ValueId addCount(Program& program, const Value& access) {
    const auto* gather = std::get_if<Reindex>(&access.operation);
    const std::vector<Expr>& index = gather ? gather->index : std::get<Scatter>(access.operation).index;
    const Expr count = operandVariable(0, DataType::I64);
    std::optional<ValueId> total;
    for (std::size_t axis = 0; axis < index.size(); ++axis) {
        if (!usesOperands(index[axis]))
            continue;
        ValueId id = access.operands[variablesOf(index[axis]).front().asVariable()->id];
        while (isBroadcast(program, program[id]))
            id = program[id].operands[0];
        const Value picks = program[id];
        const Expr size = program[access.operands[0]].shape[axis];
        const Expr isOutside = logicalNot(isWithin(operandVariable(0, picks.type), size));
        id = addTotal(program, append(program, {Map{cast(DataType::I64, isOutside)},
                                                {id},
                                                DataType::I64,
                                                picks.shape,
                                                picks.perItem || size.perItem()}));
        total =
            total ? append(program, {Map{count + operandVariable(1, DataType::I64)}, {*total, id}, DataType::I64}) : id;
    }
    return total.value();
}

} // namespace

std::string IndexCounts::describe(std::size_t place, std::int64_t count) const {
    return fmt::format("{}: {} {} out of range", places[place], count, count == 1 ? "index is" : "indices are");
}

IndexCounts indexCountsOf(const Program& program) {
    IndexCounts counts{program, {}};
    Program& counting = counts.program;
    counting.name += "_indices";
    counting.schedule = {};
    counting.warnings.clear();
    counting.outputs.clear();
    std::erase_if(counting.buffers, [](const Buffer& buffer) { return buffer.role == Buffer::Role::Output; });
    for (Buffer& buffer : counting.buffers)
        buffer.role = Buffer::Role::Input;
    std::set<std::pair<std::string, ValueId>> counted;
    for (const Value& value : program.values) {
        // One call can scatter twice by the same indices.
        if (value.place.empty() || !counted.emplace(value.place, value.operands.back()).second)
            continue;
        counting.outputs.push_back({int(counting.buffers.size()), addCount(counting, value)});
        // No input can have a name with a space.
        counting.buffers.push_back({.name = fmt::format("outside {}", counts.places.size()),
                                    .role = Buffer::Role::Output,
                                    .types = {DataType::I64}});
        counts.places.push_back(value.place);
    }
    dropUnusedValues(counting);
    return counts;
}

} // namespace tileroll::ir
