#include "program/views.hpp"

#include <tileroll/error.hpp>

#include <algorithm>
#include <fmt/format.h>
#include <numeric>
#include <utility>

namespace tileroll::ir {
namespace {

/// Makes a view of `source` that inherits what is known of `x`'s elements.
Tensor viewOf(Builder& builder, const Tensor& x, ValueId source, Builder::Operation operation, const Shape& shape) {
    Tensor view = builder.add(std::move(operation), {{.id = source}}, x.type, shape, x.perItem);
    view.isRounded = x.isRounded;
    view.typeFrom = x.typeFrom;
    view.isDetached = x.isDetached;
    return view;
}

/// Whether a view only adds and removes axes of size 1.
bool keepsOrder(const Shape& from, const Shape& to, const std::vector<Expr>& index) {
    int next = 0;
    const auto skipOnes = [&] {
        while (next < rankOf(to) && isOne(to[next]))
            ++next;
    };
    for (int axis = 0; axis < rankOf(from); ++axis) {
        if (isOne(from[axis]))
            continue;
        skipOnes();
        if (next == rankOf(to) || to[next] != from[axis] || index[axis] != positionVariable(next))
            return false;
        ++next;
    }
    skipOnes();
    return next == rankOf(to);
}

/// Whether both shapes have the same `*S` with as many elements before it, so that it passes through a reshape whole.
bool keepsStar(const Shape& from, const Shape& to) {
    const auto a = starOf(from), b = starOf(to);
    return a && b && from[*a] == to[*b] &&
           elementCount({from.begin(), from.begin() + *a}) == elementCount({to.begin(), to.begin() + *b});
}

/// Works out a -1, and requires that `shape` has `count` elements.
void complete(Builder& builder, Shape& shape, const Expr& count, const Builder::Message& context) {
    Axis* unknown = nullptr;
    Shape given;
    for (Axis& axis : shape) {
        if (axis.size != Expr(-1))
            given.push_back({builder.extent(axis.size)});
        else if (std::exchange(unknown, &axis))
            throw Error(context() + ": only one size can be -1");
    }
    if (!unknown) {
        const Expr wanted = elementCount(given);
        builder.require(equal(count, wanted), [&] { return context() + ": {} elements cannot become {}"; },
                        {count, wanted});
        return;
    }
    checkLimits(given);
    Expr rest = count, divisor = 1;
    for (const Axis& axis : given) {
        if (axis.size == Expr(0))
            throw Error(context() + ": beside a 0, the -1 could be any size");
        if (const Expr quotient = exactQuotient(rest, axis.size))
            rest = quotient;
        else
            divisor = divisor * axis.size;
    }
    const Expr size = floorDiv(rest, divisor);
    builder.require(equal(rest, size * divisor), [&] { return context() + ": {} is not a multiple of {}"; },
                    {rest, divisor});
    unknown->size = size;
}

/// As of `x[:1]` or `x[-1:]`.
bool isOneUnlessEmpty(const Axis& axis) {
    return !isStar(axis) && !axis.size.asInteger() && isNonNegative(1 - axis.size);
}

/// Of two sizes that must be equal, the one that says more.
const Axis& betterKnown(const Axis& a, const Axis& b) {
    const auto vagueness = [](const Axis& axis) {
        return std::tuple(isOne(axis), isOneUnlessEmpty(axis), !isStar(axis), !axis.size.asInteger(),
                          axis.size.perItem());
    };
    return vagueness(b) < vagueness(a) ? b : a;
}

} // namespace

Tensor permute(Builder& builder, const Tensor& x, const std::vector<int>& order) {
    Shape shape;
    for (const int axis : order)
        shape.push_back(x.shape[axis]);
    ValueId source = x.id;
    std::vector<int> whole = order;
    const Value& value = builder.program()[x.id];
    if (const auto* earlier = std::get_if<Permute>(&value.operation)) {
        source = value.operands.front();
        for (int& axis : whole)
            axis = earlier->order[axis];
    }
    if (!std::ranges::is_sorted(whole))
        return viewOf(builder, x, source, Permute{whole}, shape);
    return {source, x.type, shape, x.perItem, x.isRounded, x.typeFrom, {}, x.isDetached};
}

Tensor withShape(Builder& builder, const Tensor& x, const Shape& shape) {
    if (shape == x.shape)
        return x;
    if (!keepsStar(x.shape, shape)) {
        builder.keepOrderOf(x.shape);
        builder.keepOrderOf(shape);
    }
    const Value& value = builder.program()[x.id];
    const ValueId source = std::holds_alternative<Reshape>(value.operation) ? value.operands.front() : x.id;
    const Value& origin = builder.program()[source];
    if (origin.perItem != x.perItem || !std::ranges::equal(origin.shape, shape, {}, {}, &Axis::size))
        return viewOf(builder, x, source, Reshape{}, shape);
    return {source, x.type, shape, x.perItem, x.isRounded, x.typeFrom, {}, x.isDetached};
}

Tensor reindex(Builder& builder, const Tensor& x, const Shape& shape, std::vector<Expr> index) {
    if (keepsOrder(x.shape, shape, index))
        return withShape(builder, x, shape);
    return viewOf(builder, x, x.id, Reindex{std::move(index)}, shape);
}

Shape commonShape(const Shape& a, const Shape& b) {
    const std::size_t rank = std::max(a.size(), b.size());
    const auto at = [&](const Shape& shape, std::size_t axis) {
        return axis + shape.size() < rank ? Axis{1} : shape[axis + shape.size() - rank];
    };
    Shape shape;
    for (std::size_t axis = 0; axis < rank; ++axis)
        shape.push_back(betterKnown(at(a, axis), at(b, axis)));
    return shape;
}

Tensor broadcastTo(Builder& builder, const Tensor& x, const Shape& shape, const Builder::Message& context) {
    if (x.shape == shape)
        return x;
    const int added = rankOf(shape) - rankOf(x.shape);
    if (added < 0)
        throw Error(context() + ": it has too many axes");
    const auto star = starOf(shape);
    std::vector<Expr> index;
    for (int axis = 0; axis < rankOf(x.shape); ++axis) {
        if (isOne(x.shape[axis])) {
            index.emplace_back(0);
            continue;
        }
        if (const Axis& wanted = shape[axis + added];
            isOneUnlessEmpty(x.shape[axis]) && !isStar(wanted) && !lessEqual(wanted.size, 1).isTrue()) {
            builder.require(equal(x.shape[axis].size, 1) | equal(wanted.size, 0),
                            [&] { return context() + ": the slice is empty, and the other size is {}"; },
                            {wanted.size});
            index.emplace_back(0);
            continue;
        }
        if (star && axis + added < *star && !starOf(x.shape))
            throw Error(fmt::format("{}: the axes before *{} do not line up", context(), shape[*star].star));
        builder.requireEqual(shape[axis + added], x.shape[axis], [&] {
            const bool isSymbolic = !shape[axis + added].size.asInteger() || !x.shape[axis].size.asInteger();
            return context() + (isSymbolic ? " (only an axis declared or made as 1 broadcasts)" : "");
        });
        index.push_back(positionVariable(axis + added));
    }
    return reindex(builder, x, shape, std::move(index));
}

Tensor conformTo(Builder& builder, const Tensor& x, const Shape& shape, const Builder::Message& context) {
    if (x.shape.size() != shape.size())
        throw Error(context() + ": the numbers of axes differ");
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
        builder.requireEqual(shape[axis], x.shape[axis], context);
    return reindex(builder, x, shape, positionsOf(shape));
}

Tensor narrow(Builder& builder, const Tensor& x, int axis, const Expr& start, const Expr& length) {
    Shape shape = x.shape;
    std::vector<Expr> index = positionsOf(shape);
    shape[axis] = {length};
    index[axis] = index[axis] + start;
    return reindex(builder, x, shape, std::move(index));
}

Tensor insertAxis(Builder& builder, const Tensor& x, int gap) {
    Shape shape = x.shape;
    shape.insert(shape.begin() + gap, Axis{1});
    return withShape(builder, x, shape);
}

Tensor dropAxes(Builder& builder, const Tensor& x, const std::vector<int>& axes) {
    Shape shape;
    for (int axis = 0; axis < rankOf(x.shape); ++axis)
        if (std::ranges::count(axes, axis) == 0)
            shape.push_back(x.shape[axis]);
    return withShape(builder, x, shape);
}

Tensor reshape(Builder& builder, const Tensor& x, Shape shape) {
    const Shape written = shape;
    complete(builder, shape, elementCount(x.shape),
             [&] { return fmt::format("cannot reshape {} to {}", describe(x), describe(written)); });
    return withShape(builder, x, shape);
}

Tensor flatten(Builder& builder, const Tensor& x, std::int64_t firstDim, std::int64_t lastDim) {
    if (x.shape.empty())
        return flatten(builder, withShape(builder, x, {{1}}), firstDim, lastDim);
    // The range may begin with the first axis of a *S, and end with its last.
    const auto star = starOf(x.shape);
    const int first = star && firstDim == *star ? *star : axisAt(x.shape, firstDim);
    const int last = star && lastDim == *star - rankOf(x.shape) ? *star : axisAt(x.shape, lastDim);
    if (first > last)
        throw Error(fmt::format("cannot flatten {}: start_dim comes after end_dim", describe(x)));
    Shape shape = x.shape;
    shape[first] = {elementCount({shape.begin() + first, shape.begin() + last + 1})};
    shape.erase(shape.begin() + first + 1, shape.begin() + last + 1);
    return withShape(builder, x, shape);
}

Tensor unflatten(Builder& builder, const Tensor& x, int axis, const Shape& sizes) {
    Shape parts = sizes;
    complete(builder, parts, x.shape[axis].size,
             [&] { return fmt::format("cannot unflatten an axis of {} to {}", describe(x), describe(sizes)); });
    Shape shape = x.shape;
    shape.insert(shape.erase(shape.begin() + axis), parts.begin(), parts.end());
    return withShape(builder, x, shape);
}

Tensor transpose(Builder& builder, const Tensor& x, int first, int second) {
    std::vector<int> order(x.shape.size());
    std::iota(order.begin(), order.end(), 0);
    std::swap(order[first], order[second]);
    return permute(builder, x, order);
}

Tensor squeeze(Builder& builder, const Tensor& x, const std::vector<int>& axes) {
    std::vector<int> dropped;
    for (const int axis : axes) {
        const Expr& size = x.shape[axis].size;
        if (size.asInteger() && !isOne(x.shape[axis]))
            continue;
        // The result's rank cannot wait for the data.
        builder.require(equal(size, 1),
                        [&] { return "cannot squeeze " + describe(x) + ": the axis has size {}, not 1"; }, {size});
        dropped.push_back(axis);
    }
    return dropAxes(builder, x, dropped);
}

Tensor expand(Builder& builder, const Tensor& x, Shape shape) {
    const Shape written = shape;
    const auto context = [&] { return fmt::format("cannot expand {} to {}", describe(x), describe(written)); };
    const int added = rankOf(shape) - rankOf(x.shape);
    for (int axis = 0; axis < rankOf(shape); ++axis) {
        if (shape[axis].size != Expr(-1))
            builder.extent(shape[axis].size);
        else if (axis >= added && !isStar(x.shape[axis - added]))
            shape[axis] = x.shape[axis - added];
        else
            throw Error(context() + ": a -1 must stand for one axis that the tensor has");
    }
    return broadcastTo(builder, x, shape, context);
}

Tensor flip(Builder& builder, const Tensor& x, const std::vector<int>& axes) {
    std::vector<Expr> index = positionsOf(x.shape);
    for (const int axis : axes)
        index[axis] = x.shape[axis].size - 1 - index[axis];
    return reindex(builder, x, x.shape, std::move(index));
}

Tensor roll(Builder& builder, const Tensor& x, const Expr& shift, int axis) {
    const Expr& size = x.shape[axis].size;
    const Expr forward = mod(shift, size);
    if (forward == Expr(0))
        return x;
    std::vector<Expr> index = positionsOf(x.shape);
    index[axis] = index[axis] - forward + select(less(index[axis], forward), size, 0);
    return reindex(builder, x, x.shape, std::move(index));
}

Tensor repeat(Builder& builder, const Tensor& x, int axis, const Expr& count, bool interleaved) {
    Shape shape = x.shape;
    std::vector<Expr> index = positionsOf(shape);
    shape[axis].size = shape[axis].size * builder.extent(count);
    if (count != Expr(1))
        index[axis] = interleaved ? floorDiv(index[axis], count) : mod(index[axis], x.shape[axis].size);
    return reindex(builder, x, shape, std::move(index));
}

} // namespace tileroll::ir
