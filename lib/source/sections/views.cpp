#include "sections/views.hpp"

#include "program/rewrite.hpp"

#include <algorithm>

namespace tileroll::sections {
namespace {

/// Axes that hold the same elements on both sides of a reshape: the first of each side, and how many.
struct Group {
    std::size_t from = 0, fromCount = 0, to = 0, toCount = 0;
};

/// The shortest runs of axes, starting where the group does, with equal products. Failing that, all that remain.
Group completeGroup(Group group, std::span<const Expr> from, std::span<const Expr> to) {
    for (group.fromCount = 1; group.from + group.fromCount <= from.size(); ++group.fromCount) {
        const Expr elements = product(from.subspan(group.from, group.fromCount));
        for (group.toCount = 1; group.to + group.toCount <= to.size(); ++group.toCount)
            if (product(to.subspan(group.to, group.toCount)) == elements)
                return group;
    }
    return {group.from, from.size() - group.from, group.to, to.size() - group.to};
}

/// Flattens and divides only within groups, so that the axes that a reshape leaves alone stay plain.
Index reshapeIndex(std::span<const Expr> index, std::span<const Expr> from, std::span<const Expr> to) {
    Index result(to.size(), 0);
    while (!from.empty() && !to.empty() && from.back() == to.back()) {
        result[to.size() - 1] = index[from.size() - 1];
        from = from.first(from.size() - 1);
        to = to.first(to.size() - 1);
    }
    for (Group group; group.to < to.size(); group.from += group.fromCount, group.to += group.toCount) {
        group = completeGroup(group, from, to);
        Expr flat = 0;
        for (std::size_t axis = group.from; axis < group.from + group.fromCount; ++axis)
            flat = flat * from[axis] + index[axis];
        std::size_t outermost = group.to;
        while (outermost + 1 < group.to + group.toCount && to[outermost] == Expr(1))
            ++outermost;
        for (std::size_t axis = group.to + group.toCount - 1; axis > outermost; --axis) {
            result[axis] = mod(flat, to[axis]);
            flat = floorDiv(flat, to[axis]);
        }
        result[outermost] = flat;
    }
    return result;
}

} // namespace

Expr instantiate(const Expr& e, const Index& index, const OperandAt& operandAt) {
    return Rewriter([&](const Expr& node, Rewriter& rewrite) -> Expr {
        if (node.time() != Time::Kernel)
            return node;
        if (node.op() == Op::Select) {
            const Expr condition = rewrite(node.operand(0));
            if (condition.isTrue() || condition.isFalse())
                return rewrite(node.operand(condition.isTrue() ? 1 : 2));
        }
        const Variable* variable = node.asVariable();
        if (variable != nullptr && variable->origin == Origin::Operand)
            return operandAt(static_cast<std::size_t>(variable->id));
        if (variable != nullptr && variable->origin == Origin::Position)
            return index[static_cast<std::size_t>(variable->id)];
        return {};
    })(e);
}

bool isView(const ir::Value& value) {
    return is<ir::Permute>(value) || is<ir::Reshape>(value) || (is<ir::Reindex>(value) && value.operands.size() == 1);
}

Index sourceIndex(const ir::Program& program, const ir::Value& value, const Index& index, const OperandAt& operandAt) {
    const std::vector<Expr>& shape = program[value.operands[0]].shape;
    Index source(shape.size());
    if (const auto* permute = std::get_if<ir::Permute>(&value.operation)) {
        for (std::size_t axis = 0; axis < index.size(); ++axis)
            source[static_cast<std::size_t>(permute->order[axis])] = index[axis];
    } else if (const auto* reindex = std::get_if<ir::Reindex>(&value.operation)) {
        for (std::size_t axis = 0; axis < shape.size(); ++axis) {
            source[axis] = instantiate(reindex->index[axis], index, operandAt);
            if (ir::usesOperands(reindex->index[axis]))
                source[axis] = max(0, min(source[axis], shape[axis] - 1));
        }
    } else {
        source = reshapeIndex(index, value.shape, shape);
    }
    // Any other index into an axis of 1 is outside it, where any value will do.
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
        if (shape[axis] == Expr(1))
            source[axis] = 0;
    return source;
}

std::vector<Expr> reducedExtents(const ir::Program& program, const ir::Value& value) {
    const std::vector<Expr>& shape = program[value.operands[0]].shape;
    if (is<ir::Product>(value))
        return {shape.back()};
    std::vector<Expr> extents;
    for (const int axis : std::get<ir::Reduce>(value.operation).axes)
        extents.push_back(shape[static_cast<std::size_t>(axis)]);
    return extents;
}

bool isUnrolled(const ir::Program& program, const ir::Value& value) {
    const std::optional<std::int64_t> terms = product(reducedExtents(program, value)).asInteger();
    return terms && *terms <= (is<ir::Product>(value) ? 1 : mostUnrolledTerms);
}

bool isComputedWhole(const ir::Program& program, const ir::Value& value) {
    if (is<ir::Reduce>(value) || is<ir::Product>(value))
        return !isUnrolled(program, value);
    return is<ir::JoinItems>(value) || is<ir::Scan>(value) || is<ir::Scatter>(value) || is<ir::Sort>(value) ||
           is<ir::Search>(value);
}

std::vector<Index> pointsOf(std::span<const Expr> extents) {
    if (isEmpty(extents))
        return {};
    std::vector<Index> points(1);
    for (const Expr& extent : extents) {
        std::vector<Index> longer;
        for (const Index& point : points)
            for (std::int64_t position = 0; position < extent.asInteger().value(); ++position)
                longer.emplace_back(point).emplace_back(position);
        points = std::move(longer);
    }
    return points;
}

Index termIndex(const ir::Value& value, std::size_t operand, Index index, const Index& reduced) {
    if (const auto* reduce = std::get_if<ir::Reduce>(&value.operation)) {
        for (std::size_t k = 0; k < reduced.size(); ++k)
            index[static_cast<std::size_t>(reduce->axes[k])] = reduced[k];
    } else {
        index[index.size() - 1 - operand] = reduced[0];
    }
    return index;
}

bool mustBeComputedOnce(const ir::Value& value) {
    const auto* reduce = std::get_if<ir::Reduce>(&value.operation);
    const auto* scanning = std::get_if<ir::Scan>(&value.operation);
    const bool rounds = is<ir::Product>(value) || (reduce != nullptr && ruleOf(reduce->kind).rounds) ||
                        (scanning != nullptr && ruleOf(scanning->kind).rounds);
    return is<ir::Sort>(value) || is<ir::Search>(value) || (isFloat(value.type) && rounds);
}

} // namespace tileroll::sections
