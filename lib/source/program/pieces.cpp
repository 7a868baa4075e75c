#include "program/pieces.hpp"

#include "program/casts.hpp"
#include "program/views.hpp"

#include <tileroll/error.hpp>

#include <algorithm>
#include <fmt/format.h>

namespace tileroll::ir {
namespace {

struct Extent {
    Expr offset;
    Expr length;
};

/// Where an item's piece of `size` starts, and the length of them all.
Extent layEndToEnd(Builder& builder, const Expr& size) {
    builder.fixWhenPlanning(size);
    if (!size.perItem())
        return {size * itemIndex(), size * itemCount()};
    if (size.time() != Time::Kernel)
        return {apply(Op::ItemOffset, {size}), apply(Op::ItemSum, {size})};
    for (const DeviceSplit& split : builder.program().deviceSplits)
        if (const Expr scale = exactQuotient(size, split.size); scale && !scale.perItem())
            return {scale * split.offset, scale * split.length};
    throw Error(fmt::format("cannot join pieces of size {}: an axis split by sizes in a tensor must keep its length, "
                            "or a multiple of it",
                            toString(size)));
}

void requireSingle(const Tensor& x, std::string_view function) {
    if (x.perItem)
        throw Error(fmt::format("{} cannot make a list of {}, which is one already; to cut each item, unpack the "
                                "pieces into names: a, b = x.{}(...)",
                                function, describe(x), function));
}

} // namespace

Tensor cat(Builder& builder, std::vector<Tensor> parts, std::int64_t dim) {
    DataType type = parts.front().type;
    for (const Tensor& part : parts)
        type = promote(type, part.type);
    // A tensor of shape [0] fits any shape and any dim. Only its type counts.
    const Tensor nothing = parts.front();
    std::erase_if(parts, [](const Tensor& part) { return part.shape == Shape{{0}}; });
    if (parts.empty())
        return keepType(builder, nothing, type);

    const Tensor& first = parts.front();
    const int axis = axisAt(first.shape, dim);
    std::vector<Expr> starts;
    std::vector<Tensor> fitted;
    Expr length = 0;
    for (const Tensor& part : parts) {
        Shape shape = first.shape;
        if (part.shape.size() == shape.size())
            shape[axis] = {part.shape[axis].size};
        fitted.push_back(conformTo(builder, part, shape, [&] {
            return fmt::format("cannot join {} and {} along dim {}", describe(first), describe(part), dim);
        }));
        starts.push_back(length);
        length = length + shape[axis].size;
        checkLimits({{length}});
    }
    if (parts.size() == 1)
        return keepType(builder, first, type);

    std::vector<Operand> placed;
    for (std::size_t i = 0; i < parts.size(); ++i)
        placed.emplace_back(narrow(builder, fitted[i], axis, -starts[i], length));
    Tensor result = map(builder, placed, type, [&](Elements elements) {
        for (Expr& element : elements)
            element = cast(computeType(type), element);
        return choose(positionVariable(axis), starts, elements);
    });
    result.isRounded = std::ranges::all_of(parts, [&](const Tensor& x) { return x.isRounded && x.type == type; });
    if (std::ranges::all_of(parts, [&](const Tensor& x) { return x.typeFrom == first.typeFrom; }))
        result.typeFrom = first.typeFrom;
    return result;
}

Tensor stack(Builder& builder, const std::vector<Tensor>& parts, std::int64_t dim) {
    const Tensor& first = parts.front();
    const int gap = gapAt(first.shape, dim);
    std::vector<Tensor> slabs;
    for (const Tensor& part : parts) {
        const auto context = [&] { return fmt::format("cannot stack {} and {}", describe(first), describe(part)); };
        slabs.push_back(insertAxis(builder, conformTo(builder, part, first.shape, context), gap));
    }
    return cat(builder, slabs, dim);
}

Tensor pad(Builder& builder, const Tensor& x, const std::vector<std::pair<Expr, Expr>>& margins, const Expr& value) {
    Shape shape = x.shape;
    std::vector<Expr> index = positionsOf(shape);
    Expr inside = boolean(true);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        const auto& [before, after] = margins[axis];
        checkLimits({{before}});
        checkLimits({{after}});
        index[axis] = index[axis] - before;
        if (!lessEqual(before, 0).isTrue())
            inside = inside & lessEqual(0, index[axis]);
        if (!lessEqual(after, 0).isTrue())
            inside = inside & less(index[axis], shape[axis].size);
        shape[axis].size = builder.extent(before + shape[axis].size + after);
    }
    const Tensor shifted = reindex(builder, x, shape, index);
    if (inside.isTrue())
        return shifted;
    Tensor result = map(builder, {shifted, asElementOf(builder, x, value, OutOfRange::Stays)}, x.type,
                        [&](const Elements& e) { return select(inside, e[0], convert(x.type, e[1])); });
    result.typeFrom = x.typeFrom;
    return result;
}

std::vector<Tensor> split(Builder& builder, const Tensor& x, int axis, const std::vector<Expr>& sizes) {
    std::vector<Tensor> pieces;
    Expr start = 0;
    for (const Expr& size : sizes) {
        pieces.push_back(narrow(builder, x, axis, start, builder.extent(size)));
        start = start + size;
        checkLimits({{start}});
    }
    const Expr& length = x.shape[axis].size;
    builder.require(equal(length, start),
                    [&] { return "cannot split " + describe(x) + ": the sizes add up to {}, but the axis has {}"; },
                    {start, length});
    return pieces;
}

std::vector<Tensor> splitEvery(Builder& builder, const Tensor& x, int axis, const Expr& size, std::int64_t count) {
    checkLimits({{builder.extent(size)}, {count}});
    const Expr& length = x.shape[axis].size;
    const Expr rest = length - size * (count - 1);
    const Expr fits = rest == size ? boolean(true) : (less(0, rest) & lessEqual(rest, size)) | equal(length, 0);
    builder.require(fits & lessEqual(0, rest),
                    [&] {
                        return fmt::format("cannot cut {} into {} pieces: the axis has size {{}}, and a piece {{}}",
                                           describe(x), count);
                    },
                    {length, size});
    std::vector<Tensor> pieces;
    for (std::int64_t i = 0; i < count; ++i)
        pieces.push_back(narrow(builder, x, axis, size * i, i + 1 < count ? size : max(rest, 0)));
    return pieces;
}

std::vector<Tensor> unbind(Builder& builder, const Tensor& x, int axis, std::int64_t count) {
    const Expr& length = x.shape[axis].size;
    builder.require(
        equal(length, count),
        [&] { return fmt::format("cannot unbind {} into {} pieces: the axis has size {{}}", describe(x), count); },
        {length});
    std::vector<Tensor> pieces;
    for (std::int64_t i = 0; i < count; ++i)
        pieces.push_back(dropAxes(builder, narrow(builder, x, axis, i, 1), {axis}));
    return pieces;
}

Tensor catItems(Builder& builder, const Tensor& list, int axis) {
    Shape shape = list.shape;
    for (int k = 0; k < rankOf(shape); ++k) {
        const Expr size = shape[k].size;
        if (k == axis || !size.perItem())
            continue;
        const auto context = [&] { return "cannot join the items of " + describe(list); };
        if (size.time() == Time::Kernel)
            throw Error(context() + ": an axis split by sizes in a tensor can be joined only along itself, with cat");
        shape[k].size = isStar(shape[k]) ? builder.shareStar(shape[k]) : builder.requireSameForAll(size, context);
    }
    const Extent extent = layEndToEnd(builder, shape[axis].size);
    shape[axis].size = extent.length;
    Tensor joined = builder.add(JoinItems{axis, extent.offset}, {list}, list.type, shape);
    joined.isRounded = list.isRounded;
    if (list.typeFrom && !builder.program().buffers[*list.typeFrom].perItem)
        joined.typeFrom = list.typeFrom;
    return joined;
}

Tensor stackItems(Builder& builder, const Tensor& list, int gap) {
    return catItems(builder, insertAxis(builder, list, gap), gap);
}

Tensor unbindIntoItems(Builder& builder, const Tensor& x, int axis) {
    requireSingle(x, "unbind");
    builder.requireItems(x.shape[axis].size);
    Shape shape = x.shape;
    shape.erase(shape.begin() + axis);
    std::vector<Expr> index = positionsOf(shape);
    index.insert(index.begin() + axis, itemIndex());
    return asList(builder, reindex(builder, x, shape, index));
}

Tensor splitIntoItems(Builder& builder, const Tensor& x, int axis, const Operand& sizes) {
    requireSingle(x, "split");
    const Expr& length = x.shape[axis].size;
    if (const auto* size = std::get_if<Expr>(&sizes)) {
        if (size->time() == Time::Kernel)
            throw Error("to split like a piece whose size is on the device, pass the same tensor of sizes");
        const Extent extent = layEndToEnd(builder, builder.extent(*size));
        builder.require(lessEqual(extent.length, length),
                        [&] { return "cannot split " + describe(x) + ": the sizes add up to {}, but the axis has {}"; },
                        {extent.length, length});
        return asList(builder, narrow(builder, x, axis, extent.offset, *size));
    }
    const auto& counts = std::get<Tensor>(sizes);
    if (!isInteger(counts.type) || counts.shape.size() != 1 || starOf(counts.shape) || counts.perItem)
        throw Error("the sizes must be one integer tensor with one axis, not " + describe(counts));
    builder.requireItems(counts.shape.front().size);
    const DeviceSplit piece = builder.deviceSplit(counts, length);
    return asList(builder, narrow(builder, x, axis, piece.offset, piece.size));
}

} // namespace tileroll::ir
