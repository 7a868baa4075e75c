#include "program/indexing.hpp"

#include "program/casts.hpp"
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
    /// The tensor in the index, and the axis of `shape` that it picks from.
    std::optional<std::pair<Tensor, int>> picks;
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
        if (const auto* picks = std::get_if<Tensor>(&subscript)) {
            if (selection.picks)
                throw Error("an index can hold only one tensor; for x[arange(n), i], write "
                            "gather(x, 1, i[:, None]).squeeze(1)");
            selection.picks = {*picks, rankOf(selection.shape)};
        }
        axis.size = range.count;
        selection.ranges.push_back(range);
        selection.becomes.emplace_back(rankOf(selection.shape));
        selection.shape.push_back(axis);
    }
    return selection;
}

void requireIntegers(const Tensor& picks) {
    if (picks.type == DataType::Bool)
        throw Error("a mask cannot be an index, since the result's size would depend on the data; write "
                    "where(mask, a, b) or x.masked_fill(mask, value)");
    if (isFloat(picks.type))
        throw Error("an index must be an integer tensor, not " + describe(picks) + "; cast it with .long()");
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

/// `x` at `index`, with `axis` read from `picks`, which has the result's shape; 0 outside the axis.
Tensor lookUp(Builder& builder, const Tensor& x, int axis, const Tensor& picks, std::vector<Expr> index) {
    for (const Expr& pick : constantElementsOf(builder.program(), picks.id))
        if (pick.asInteger().value_or(0) < 0) {
            builder.warn(fmt::format("the index {} in a tensor or a list reads 0 here, and does not count from the "
                                     "end; add the size of the axis",
                                     *pick.asInteger()));
            break;
        }
    index[axis] = cast(Type::index(), operandVariable(1, picks.type));
    const Tensor read = builder.add(Reindex{std::move(index)}, {x, picks}, x.type, picks.shape);
    const DataType type = computeType(picks.type);
    const Expr last = x.shape[axis].size - 1;
    const Expr highest = cast(type, type == DataType::I32 ? min(last, std::numeric_limits<int>::max()) : last);
    Tensor result = map(builder, {read, picks}, x.type, [&](const Elements& e) {
        return select(lessEqual(zero(type), e[1]) & lessEqual(e[1], highest), e[0], zero(e[0].type()));
    });
    result.isRounded = x.isRounded;
    result.typeFrom = x.typeFrom;
    return result;
}

Tensor indexSelect(Builder& builder, const Tensor& x, int axis, const Tensor& picks) {
    requireIntegers(picks);
    if (picks.type == DataType::U8)
        builder.warn("a u8 index holds positions here, but is a mask in PyTorch; cast it with .long()");
    Shape shape = x.shape;
    shape.insert(shape.erase(shape.begin() + axis), picks.shape.begin(), picks.shape.end());
    std::vector<Expr> index, pickIndex;
    for (int k = 0; k < rankOf(x.shape); ++k)
        index.push_back(positionVariable(k <= axis ? k : k + rankOf(picks.shape) - 1));
    for (int k = 0; k < rankOf(picks.shape); ++k)
        pickIndex.push_back(positionVariable(axis + k));
    return lookUp(builder, x, axis, reindex(builder, picks, shape, pickIndex), index);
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
    std::vector<Expr> from;
    for (std::size_t axis = 0; axis < x.shape.size(); ++axis) {
        const Range& range = selection.ranges[axis];
        const Expr moved = selection.becomes[axis] ? positionVariable(*selection.becomes[axis]) * range.step : 0;
        from.push_back(range.isBackward ? range.first - moved : range.first + moved);
    }
    const Tensor view = reindex(builder, x, selection.shape, from);
    return selection.picks ? indexSelect(builder, view, selection.picks->second, selection.picks->first) : view;
}

Tensor setItem(Builder& builder, const Tensor& x, const std::vector<Subscript>& index, const Operand& value) {
    const Selection selection = match(builder, x, index);
    if (selection.picks)
        throw Error("cannot assign through a tensor index; for a mask, write x = where(mask, value, x)");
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
    if (const auto* given = std::get_if<Tensor>(&value)) {
        Tensor part = *given;
        while (part.shape.size() > selection.shape.size() && isOne(part.shape.front()))
            part = dropAxes(builder, part, {0});
        part = broadcastTo(builder, part, selection.shape, [&] {
            return fmt::format("cannot assign {} to {} of {}", describe(*given), describe(selection.shape),
                               describe(x));
        });
        spread = reindex(builder, part, x.shape, from);
    }
    Tensor result = map(builder, {x, spread}, x.type,
                        [&](const Elements& e) { return select(inside, convert(x.type, e[1]), e[0]); });
    result.typeFrom = x.typeFrom;
    return result;
}

Tensor gather(Builder& builder, const Tensor& x, int axis, const Tensor& picks) {
    requireIntegers(picks);
    const auto context = [&] { return fmt::format("cannot gather from {} by {}", describe(x), describe(picks)); };
    if (x.shape.size() != picks.shape.size())
        throw Error(context() + ": the numbers of axes differ");
    for (int k = 0; k < rankOf(x.shape); ++k) {
        const Axis &have = x.shape[k], &want = picks.shape[k];
        if (isStar(have) || isStar(want))
            builder.requireEqual(have, want, context);
        else if (k != axis)
            builder.require(lessEqual(want.size, have.size),
                            [&] { return context() + ": an axis of the index has size {}, more than {}"; },
                            {want.size, have.size});
    }
    return lookUp(builder, x, axis, picks, positionsOf(x.shape));
}

} // namespace tileroll::ir
