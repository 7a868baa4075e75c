#include "runtime/plan_formulas.hpp"

#include "support/check.hpp"

#include <algorithm>

namespace tileroll {
namespace {

constexpr int alignment = 64;

Expr aligned(const Expr& bytes) {
    return ceilDiv(bytes, alignment) * alignment;
}

std::size_t roundedUp(std::size_t value, std::size_t multiple) {
    return (value + multiple - 1) / multiple * multiple;
}

Expr bytesOf(const Buffer& buffer) {
    Expr bytes = sizeOf(buffer.types.at(0));
    for (const Axis& axis : buffer.shape)
        bytes = bytes * max(axis.size, 0);
    return bytes;
}

Expr rowMajorStride(const Buffer& buffer, int axis) {
    std::vector<Expr> sizes;
    for (const Axis& declared : buffer.shape)
        for (int i = 0; i < (declared.star.empty() ? 1 : maxAxes); ++i)
            sizes.push_back(declared.star.empty() ? declared.size : starSize(declared, i));
    check(axis >= 0 && static_cast<std::size_t>(axis) < sizes.size(), "a stride belongs to an axis");
    return product(std::span(sizes).subspan(static_cast<std::size_t>(axis) + 1));
}

/// Places the temporaries of one role from `end` on, and returns the new end.
Expr place(const std::vector<Buffer>& buffers, Buffer::Role role, Expr end, std::vector<Expr>& addresses) {
    for (std::size_t id = 0; id < buffers.size(); ++id) {
        if (buffers[id].role != role)
            continue;
        const Expr piece = aligned(bytesOf(buffers[id]));
        check(buffers[id].perItem || !piece.perItem(), "a single temporary has one shape");
        addresses[id] = planMemory() + end + (buffers[id].perItem ? apply(Op::ItemOffset, {piece}) : 0);
        end = end + (buffers[id].perItem ? apply(Op::ItemSum, {piece}) : piece);
    }
    return end;
}

/// Replaces the variables of temporaries, which no argument gives.
Rewriter temporariesResolved(const std::vector<Buffer>& buffers, const std::vector<Expr>& addresses) {
    return Rewriter([&](const Expr& e, Rewriter&) -> Expr {
        const Variable* v = e.asVariable();
        const auto id = static_cast<std::size_t>(v ? v->id : -1);
        if (id >= buffers.size() || !buffers[id].isTemporary())
            return {};
        switch (v->origin) {
        case Origin::Address: return addresses[id];
        case Origin::Stride: return rowMajorStride(buffers[id], v->axis);
        case Origin::Dense: return boolean(true);
        case Origin::TypeOf: return static_cast<int>(buffers[id].types.at(0));
        default: return {};
        }
    });
}

} // namespace

Expr planMemory() {
    return variable({.origin = Origin::Address, .name = "plan_memory", .id = -1, .lowest = 0});
}

PlanFormulas::PlanFormulas(const Recipe& recipe, bool withPieces) {
    // Launches that take the same table share it.
    std::vector<const Parameter*> distinct;
    const auto tableOf = [&](const Parameter& parameter) {
        const auto same = [&](const Parameter* p) { return p->value == parameter.value; };
        return static_cast<std::size_t>(std::find_if(distinct.begin(), distinct.end(), same) - distinct.begin());
    };
    for (const LaunchRecipe& launch : recipe.launches)
        for (const Parameter& parameter : launch.parameters)
            if (parameter.kind == Parameter::Kind::PerItem && tableOf(parameter) == distinct.size())
                distinct.push_back(&parameter);

    constexpr std::size_t firstOffset = TotalBytes + 1;
    std::vector<Evaluator::Result> sizes(firstOffset);
    Expr tablesEnd = 0;
    for (const Parameter* table : distinct) {
        check(table->value.time() <= Time::Plan, "a table is known when planning");
        sizes.push_back({tablesEnd});
        const int width = sizeOf(table->value.type().element);
        tablesEnd = tablesEnd + aligned(itemCount() * width);
    }
    std::vector<Expr> addresses(recipe.buffers.size());
    const Expr zeroedEnd = place(recipe.buffers, Buffer::Role::ZeroedTemporary, tablesEnd, addresses);
    sizes[TableBytes] = {tablesEnd};
    sizes[ZeroedBytes] = {zeroedEnd - tablesEnd};
    sizes[TotalBytes] = {place(recipe.buffers, Buffer::Role::Temporary, zeroedEnd, addresses)};
    layout = Evaluator(sizes);

    std::vector<Evaluator::Result> results;
    Rewriter resolve = temporariesResolved(recipe.buffers, addresses);
    const auto want = [&](const Expr& value, bool perItem = false) {
        results.push_back({resolve(value), perItem});
        return results.size() - 1;
    };
    for (const Parameter* table : distinct)
        tables.push_back({table->value.type().element, want(table->value, true), firstOffset + tables.size()});
    for (const LaunchRecipe& launch : recipe.launches) {
        Launch formulas{.tiles = want(launch.tiles), .work = want(launch.work ? launch.work : INT32_MAX)};
        for (const Parameter& parameter : launch.parameters) {
            const Expr value = parameter.kind == Parameter::Kind::Value
                                   ? parameter.value
                                   : planMemory() + sizes[firstOffset + tableOf(parameter)].value;
            const auto width = static_cast<std::size_t>(sizeOf(value.type().element));
            formulas.fields.push_back({value.type().element, want(value), roundedUp(formulas.argumentBytes, width)});
            formulas.argumentBytes = formulas.fields.back().offset + width;
        }
        int widest = 1;
        for (const Slot& field : formulas.fields)
            widest = std::max(widest, sizeOf(field.type));
        formulas.argumentBytes = roundedUp(std::max<std::size_t>(formulas.argumentBytes, 1), std::size_t(widest));
        launches.push_back(std::move(formulas));
    }
    for (std::size_t id = 0; id < addresses.size() && withPieces; ++id)
        if (const Buffer& buffer = recipe.buffers[id]; buffer.isTemporary())
            pieces.push_back({want(addresses[id], buffer.perItem), want(bytesOf(buffer), buffer.perItem)});
    values = Evaluator(results);
}

} // namespace tileroll
