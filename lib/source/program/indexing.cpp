#include "program/indexing.hpp"

#include "program/casts.hpp"
#include "program/scatters.hpp"
#include "program/views.hpp"

#include <tileroll/error.hpp>

#include <algorithm>
#include <fmt/format.h>
#include <limits>

namespace tileroll::ir {
namespace {

/// The positions `first`, `first + step`, ... of an axis, short of `end`.
struct Range {
    Expr first;
    Expr step = 1;
    /// No expression where the axis itself ends first.
    Expr end{};
    Expr count{};
    bool isBackward = false;
};

/// An index, matched to a shape.
struct Selection {
    Shape shape;
    /// For each axis of the tensor: its range, and its axis in `shape` unless an integer removed it.
    std::vector<Range> ranges;
    std::vector<std::optional<int>> becomes;
    /// The tensors in the index, each with the axis of `shape` that it picks from.
    Picks picks;
};

/// Beyond any axis, and far from overflow.
constexpr std::int64_t far = std::int64_t{1} << 60;

Expr tamed(const Expr& bound) {
    const auto constant = bound.asInteger();
    return constant ? Expr(std::clamp(*constant, -far, far)) : bound;
}

/// Python's rules. A bound is clamped only on the side where that can leave a range that is not empty.
Range rangeOfSlice(Builder& builder, const Slice& slice, const Expr& size) {
    const Expr step = slice.step ? tamed(slice.step) : 1;
    const bool isBackward = less(step, 0).isTrue();
    // Exported graphs write "to the end" as 2^63 - 1, and products of such sizes would overflow.
    const Expr beyondEnd = isBackward ? -far : far;
    Expr start = slice.start ? tamed(slice.start) : Expr(), stop = slice.stop ? tamed(slice.stop) : Expr();
    if (start == beyondEnd || stop == -beyondEnd)
        start = stop = 0;
    start = start == -beyondEnd ? Expr() : start;
    stop = stop == beyondEnd ? Expr() : stop;

    const auto bound = [&](const Expr& given, const Expr& ifNegative, const Expr& otherwise) {
        return select(less(given, 0), ifNegative, otherwise);
    };
    // The plan works out both branches, so this one must not overflow for a bound that is not negative.
    const auto fromEnd = [&](const Expr& given) { return size + min(given, 0); };
    if (isBackward) {
        const Expr first = start ? bound(start, fromEnd(start), min(start, size - 1)) : size - 1;
        const Expr end = stop ? bound(stop, max(fromEnd(stop), -1), stop) : Expr();
        return {first, -step, end, max(ceilDiv(first - (end ? end : -1), -step), 0), true};
    }
    builder.require(less(0, step), [] { return "a slice's step cannot be {}; a backward one must be a constant"; },
                    {step});
    builder.extent(step);
    const Expr first = start ? bound(start, max(fromEnd(start), 0), start) : 0;
    const Expr last = stop ? bound(stop, fromEnd(stop), min(stop, size)) : size;
    // A bound of unknown sign is an input, which may be 2^63 - 1 too.
    const Expr end = !stop || lessEqual(0, stop).isTrue() ? stop : last;
    return {first, step, lessEqual(size, last).isTrue() ? Expr() : end, max(ceilDiv(last - first, step), 0)};
}

Range rangeOfInteger(Builder& builder, const Tensor& x, const Expr& given, const Expr& size) {
    const Expr at = tamed(given);
    builder.require(lessEqual(-size, at) & less(at, size),
                    [&] { return "index {} is out of range for an axis of size {} in " + describe(x); }, {given, size});
    return {select(less(at, 0), size + at, at)};
}

/// The same index with a subscript for every axis. An Ellipsis that remains stands for the `*S`.
std::vector<Subscript> spellOut(const Tensor& x, std::vector<Subscript> index) {
    const auto isEllipsis = [](const Subscript& s) { return std::holds_alternative<Ellipsis>(s); };
    const auto takesAxis = [&](const Subscript& s) { return !isEllipsis(s) && !std::holds_alternative<NewAxis>(s); };
    const auto ellipses = std::ranges::count_if(index, isEllipsis);
    if (ellipses > 1)
        throw Error("an index can have only one '...'");
    if (ellipses == 0)
        index.emplace_back(Ellipsis{});
    const auto gap = std::ranges::find_if(index, isEllipsis);
    const auto before = std::count_if(index.begin(), gap, takesAxis),
               after = std::count_if(gap, index.end(), takesAxis);
    const int rank = rankOf(x.shape);
    const auto star = starOf(x.shape);
    if (star && (before > *star || after >= rank - *star))
        throw Error(fmt::format("this index reaches into *{} of {}, whose axes cannot be named one by one; skip them "
                                "with '...'",
                                x.shape[*star].star, describe(x)));
    if (before + after > rank)
        throw Error(fmt::format("{} indices are too many for {}", before + after, describe(x)));
    std::vector<Subscript> whole(index.begin(), gap);
    for (auto axis = before; axis < rank - after; ++axis)
        whole.push_back(axis == star ? Subscript(Ellipsis{}) : Slice{});
    whole.insert(whole.end(), gap + 1, index.end());
    return whole;
}

Selection match(Builder& builder, const Tensor& x, const std::vector<Subscript>& index) {
    Selection selection;
    for (const Subscript& subscript : spellOut(x, index)) {
        if (std::holds_alternative<NewAxis>(subscript)) {
            selection.shape.push_back({1});
            continue;
        }
        Axis axis = x.shape[selection.ranges.size()];
        if (const auto* at = std::get_if<Expr>(&subscript)) {
            selection.ranges.push_back(rangeOfInteger(builder, x, *at, axis.size));
            selection.becomes.emplace_back();
            continue;
        }
        Range range{.first = 0, .count = axis.size};
        if (const auto* slice = std::get_if<Slice>(&subscript); slice && (slice->start || slice->stop || slice->step))
            range = rangeOfSlice(builder, *slice, axis.size);
        if (const auto* picks = std::get_if<Tensor>(&subscript))
            selection.picks.emplace_back(*picks, rankOf(selection.shape));
        axis.size = range.count;
        selection.ranges.push_back(range);
        selection.becomes.emplace_back(rankOf(selection.shape));
        selection.shape.push_back(axis);
    }
    return selection;
}

/// What the description alone shows of a tensor's elements: its first, and the constants that it chooses among.
std::vector<Expr> constantElementsOf(const Program& program, ValueId id, int depth = 8) {
    const Value& value = program[id];
    const auto* map = std::get_if<Map>(&value.operation);
    const bool isView = std::holds_alternative<Permute>(value.operation) ||
                        std::holds_alternative<Reshape>(value.operation) ||
                        std::holds_alternative<Reindex>(value.operation);
    if (depth == 0 || value.operands.size() > 1 || (!map && !isView))
        return {};
    const std::vector<Expr> given =
        value.operands.empty() ? std::vector<Expr>{} : constantElementsOf(program, value.operands[0], depth - 1);
    if (!map)
        return given;
    Substitution first;
    for (int axis = 0; axis < std::ssize(value.shape); ++axis)
        first.emplace(positionVariable(axis), 0);
    if (!given.empty())
        first.emplace(operandVariable(0, program[value.operands[0]].type), given.front());
    std::vector<Expr> elements{substitute(map->body, first)};
    if (!elements.front().asInteger())
        return {};
    walk(map->body, [&](const Expr& e) {
        if (value.operands.empty() && e.op() == Op::Constant && e.type() == map->body.type())
            elements.push_back(e);
        return e.op() == Op::Select;
    });
    return elements;
}

/// `x` at `index`, with some axes read from tensors that have the result's shape; 0 outside those axes.
Tensor lookUp(Builder& builder, const Tensor& x, const Picks& picks, std::vector<Expr> index) {
    std::vector<Tensor> operands{x};
    for (const auto& [tensor, axis] : picks) {
        for (const Expr& pick : constantElementsOf(builder.program(), tensor.id))
            if (pick.asInteger().value_or(0) < 0) {
                builder.warn(fmt::format("the index {} in a tensor or a list reads 0 here, and does not count from the "
                                         "end; add the size of the axis",
                                         *pick.asInteger()));
                break;
            }
        index[axis] = cast(Type::index(), operandVariable(static_cast<int>(operands.size()), tensor.type));
        operands.push_back(tensor);
    }
    operands[0] = builder.add(Reindex{std::move(index)}, operands, x.type, operands[1].shape);
    builder.locateIndices(operands[0]);
    Tensor result = map(builder, {operands.begin(), operands.end()}, x.type, [&](const Elements& e) {
        Expr inside = boolean(true);
        for (std::size_t k = 0; k < picks.size(); ++k)
            inside = inside & isWithin(e[k + 1], x.shape[picks[k].second].size);
        return select(inside, e[0], zero(e[0].type()));
    });
    result.isRounded = x.isRounded;
    result.typeFrom = x.typeFrom;
    return result;
}

/// The elements that an index with tensors picks.
struct Picked {
    Shape shape;
    /// With that shape, each with its axis of the selection.
    Picks picks{};
    /// For each axis of the selection, its position among those of `shape`; 0 where a tensor gives it.
    std::vector<Expr> index{};
};

/// The tensors broadcast. Their axes take the place of those that they pick from if these are neighbours, and
/// otherwise come first.
Picked pick(Builder& builder, const Selection& selection) {
    Shape common;
    for (const auto& [tensor, axis] : selection.picks) {
        requireIntegers(tensor);
        if (tensor.type == DataType::U8)
            builder.warn("a u8 index holds positions here, but is a mask in PyTorch; cast it with .long()");
        common = commonShape(common, tensor.shape);
    }
    const int first = selection.picks.front().second;
    const int start = selection.picks.back().second - first + 1 == std::ssize(selection.picks) ? first : 0;
    Picked picked;
    for (int axis = 0; axis < rankOf(selection.shape); ++axis) {
        if (axis == start)
            picked.shape.insert(picked.shape.end(), common.begin(), common.end());
        const bool isPicked = std::ranges::count(selection.picks, axis, &Picks::value_type::second) > 0;
        picked.index.push_back(isPicked ? 0 : positionVariable(rankOf(picked.shape)));
        if (!isPicked)
            picked.shape.push_back(selection.shape[axis]);
    }
    std::vector<Expr> inCommon;
    for (int k = 0; k < rankOf(common); ++k)
        inCommon.push_back(positionVariable(start + k));
    for (const auto& entry : selection.picks) {
        const Tensor spread = broadcastTo(builder, entry.first, common, [&] {
            return fmt::format("cannot broadcast the index {} to {}, with the others", describe(entry.first),
                               describe(common));
        });
        picked.picks.emplace_back(reindex(builder, spread, picked.shape, inCommon), entry.second);
    }
    return picked;
}

/// The tensor's index, from the selection's.
std::vector<Expr> indexInto(const Selection& selection, const std::vector<Expr>& positions) {
    std::vector<Expr> index;
    for (std::size_t axis = 0; axis < selection.ranges.size(); ++axis) {
        const Range& range = selection.ranges[axis];
        const Expr moved = selection.becomes[axis] ? positions[*selection.becomes[axis]] * range.step : 0;
        index.push_back(range.isBackward ? range.first - moved : range.first + moved);
    }
    return index;
}

Tensor assignedPart(Builder& builder, const Tensor& x, const Tensor& given, const Shape& shape) {
    Tensor part = given;
    while (part.shape.size() > shape.size() && isOne(part.shape.front()))
        part = dropAxes(builder, part, {0});
    return broadcastTo(builder, part, shape, [&] {
        return fmt::format("cannot assign {} to {} of {}", describe(given), describe(shape), describe(x));
    });
}

/// Null unless the index is a mask, with nothing else but whole axes.
const Subscript* onlyMaskIn(const std::vector<Subscript>& index) {
    const Subscript* mask = nullptr;
    for (const Subscript& subscript : index) {
        const auto* tensor = std::get_if<Tensor>(&subscript);
        const auto* slice = std::get_if<Slice>(&subscript);
        if (tensor && tensor->type == DataType::Bool && !mask)
            mask = &subscript;
        else if (slice ? slice->start || slice->stop || slice->step : !std::holds_alternative<Ellipsis>(subscript))
            return nullptr;
    }
    return mask;
}

Tensor setWhere(Builder& builder, const Tensor& x, const std::vector<Subscript>& index, const Subscript* place,
                const Operand& value) {
    const auto* given = std::get_if<Tensor>(&value);
    if (given && !std::ranges::all_of(given->shape, isOne))
        throw Error(
            "through a mask only one value can be assigned, since the data decides how many it picks; to choose "
            "element by element, write where(mask, a, x)");
    Tensor mask = std::get<Tensor>(*place);
    const bool countsFromEnd =
        std::any_of(index.data(), place, [](const Subscript& s) { return std::holds_alternative<Ellipsis>(s); });
    const auto after =
        countsFromEnd ? &index.back() - place : rankOf(x.shape) - rankOf(mask.shape) - (place - index.data());
    const auto context = [&, shown = describe(mask)] {
        return fmt::format("the mask {} does not fit {}", shown, describe(x));
    };
    if (after < 0)
        throw Error(context());
    for (int added = 0; added < after; ++added)
        mask = insertAxis(builder, mask, rankOf(mask.shape));
    const Operand fill = given ? withShape(builder, *given, {}) : asElementOf(builder, x, value, OutOfRange::Stays);
    Tensor result = map(builder, {x, broadcastTo(builder, mask, x.shape, context), fill}, x.type,
                        [&](const Elements& e) { return select(e[1], convert(x.type, e[2]), e[0]); });
    result.typeFrom = x.typeFrom;
    return result;
}

Tensor setPicked(Builder& builder, const Tensor& x, const Selection& selection, const Operand& value,
                 std::optional<ReduceKind> combine) {
    Picked picked = pick(builder, selection);
    for (auto& [tensor, axis] : picked.picks)
        axis = static_cast<int>(std::ranges::find(selection.becomes, axis) - selection.becomes.begin());
    const auto* given = std::get_if<Tensor>(&value);
    return scatter(builder, x, picked.picks, indexInto(selection, picked.index),
                   given ? assignedPart(builder, x, *given, picked.shape) : value, combine);
}

/// Where `position` is in the range, and its number there.
std::pair<Expr, Expr> locate(const Range& range, const Expr& position) {
    if (!range.count)
        return {equal(position, range.first), {}};
    const Expr distance = range.isBackward ? range.first - position : position - range.first;
    Expr inside = lessEqual(0, distance) & equal(mod(distance, range.step), 0);
    if (range.end)
        inside = inside & (range.isBackward ? less(range.end, position) : less(position, range.end));
    return {inside, floorDiv(distance, range.step)};
}

} // namespace

Tensor getItem(Builder& builder, const Tensor& x, const std::vector<Subscript>& index) {
    const Selection selection = match(builder, x, index);
    Tensor view = reindex(builder, x, selection.shape, indexInto(selection, positionsOf(selection.shape)));
    if (selection.picks.empty())
        return view;
    const Picked picked = pick(builder, selection);
    return lookUp(builder, view, picked.picks, picked.index);
}

Tensor addToItem(Builder& builder, const Tensor& x, const std::vector<Subscript>& index, const Operand& value) {
    return setPicked(builder, x, match(builder, x, index), value, ReduceKind::Sum);
}

Tensor setItem(Builder& builder, const Tensor& x, const std::vector<Subscript>& index, const Operand& value) {
    if (const Subscript* mask = onlyMaskIn(index))
        return setWhere(builder, x, index, mask, value);
    const Selection selection = match(builder, x, index);
    if (!selection.picks.empty())
        return setPicked(builder, x, selection, value, std::nullopt);

    Expr inside = boolean(true);
    std::vector<Expr> from(selection.shape.size(), 0);
    for (int axis = 0; axis < rankOf(x.shape); ++axis) {
        const auto [isIn, number] = locate(selection.ranges[axis], positionVariable(axis));
        inside = inside & isIn;
        if (selection.becomes[axis])
            from[*selection.becomes[axis]] = number;
    }
    builder.fixWhenPlanning(inside);

    Operand spread = asElementOf(builder, x, value, OutOfRange::Stays);
    if (const auto* given = std::get_if<Tensor>(&value))
        spread = reindex(builder, assignedPart(builder, x, *given, selection.shape), x.shape, from);
    Tensor result = map(builder, {x, spread}, x.type,
                        [&](const Elements& e) { return select(inside, convert(x.type, e[1]), e[0]); });
    result.typeFrom = x.typeFrom;
    return result;
}

Tensor gather(Builder& builder, const Tensor& x, int axis, const Tensor& picks) {
    requireFits(builder, x, axis, picks,
                [&] { return fmt::format("cannot gather from {} by {}", describe(x), describe(picks)); });
    return lookUp(builder, x, {{picks, axis}}, positionsOf(x.shape));
}

Tensor gatherInside(Builder& builder, const Tensor& x, int axis, const Tensor& picks) {
    std::vector<Expr> index = positionsOf(x.shape);
    index[axis] = cast(Type::index(), operandVariable(1, picks.type));
    Tensor result = builder.add(Reindex{std::move(index)}, {x, picks}, x.type, picks.shape);
    result.isRounded = x.isRounded;
    result.typeFrom = x.typeFrom;
    return result;
}

} // namespace tileroll::ir
