#include "program/windows.hpp"

#include "program/casts.hpp"
#include "program/elementwise.hpp"
#include "program/pieces.hpp"
#include "program/reductions.hpp"
#include "program/views.hpp"

#include <tileroll/error.hpp>

#include <algorithm>
#include <fmt/format.h>
#include <functional>
#include <numeric>

namespace tileroll::ir {
namespace {

/// Up to so many taps are written out. Each is then a shifted view, and the work stays elementwise.
constexpr std::int64_t mostWrittenTaps = 64;

Expr spanOf(const Window& window) {
    return window.dilation * (window.size - 1) + 1;
}

Expr countWindows(Builder& builder, const Tensor& x, int axis, const Window& window) {
    for (const auto& entry : {std::pair{window.size, "size"}, {window.stride, "stride"}, {window.dilation, "dilation"}})
        builder.require(less(0, builder.extent(entry.first)),
                        [&] { return fmt::format("a window's {} cannot be {{}}", entry.second); }, {entry.first});
    const Expr& length = x.shape[axis].size;
    const Expr padded = length + 2 * builder.extent(window.padding) + window.extraPadding;
    const Expr room = padded - spanOf(window) + (window.roundsUp ? window.stride - 1 : 0);
    // An empty axis that is padded to just short of a window has none, as does a piece that the device finds short.
    if (length.time() != Time::Kernel)
        builder.require(
            lessEqual(0, room) | (equal(room, -1) & less(0, window.padding + window.extraPadding) & equal(length, 0)),
            [&] { return "a window of {} is larger than its axis of {} in " + describe(x); }, {spanOf(window), padded});
    const Expr count = max(floorDiv(room, window.stride) + 1, 0);
    return window.roundsUp ? min(count, ceilDiv(length + window.padding, window.stride)) : count;
}

/// A tensor's windows along its last axes, with `fill` outside it.
class WindowViews {
public:
    WindowViews(Builder& builder, const Tensor& x, const Windows& windows, const Expr& fill)
        : builder_(builder), windows_(windows), shape_(x.shape), first_(axisAt(x.shape, -std::ssize(windows))) {
        std::vector<std::pair<Expr, Expr>> margins(x.shape.size(), {0, 0});
        for (int axis = first_; const Window& window : windows) {
            shape_[axis] = {countWindows(builder, x, axis, window)};
            margins[axis++] = {window.padding,
                               window.padding + window.extraPadding + (window.roundsUp ? window.stride - 1 : 0)};
        }
        padded_ = pad(builder, x, margins, fill);
    }

    /// With an axis more for each window.
    Tensor all() const {
        Shape shape = shape_;
        std::vector<Expr> tap;
        for (const Window& window : windows_) {
            tap.push_back(positionVariable(rankOf(shape)));
            shape.push_back({window.size});
        }
        return reindex(builder_, padded_, shape, indexAt(tap));
    }

    /// Folds `term(view, tap)` over the taps, where a tap is a constant for each axis, or with many taps a position.
    Tensor folded(ReduceKind kind, const std::function<Tensor(const Tensor&, const std::vector<Expr>&)>& term) const {
        Shape sizes;
        for (const Window& window : windows_)
            sizes.push_back({window.size});
        const std::int64_t taps = elementCount(sizes).asInteger().value_or(mostWrittenTaps + 1);
        if (taps > mostWrittenTaps)
            return reduced(kind, term);
        Tensor result;
        for (std::int64_t number = 0; number < taps; ++number) {
            std::vector<Expr> tap(windows_.size());
            for (std::int64_t rest = number, k = std::ssize(tap); k-- > 0; rest /= *sizes[k].size.asInteger())
                tap[k] = rest % *sizes[k].size.asInteger();
            const Tensor next = term(reindex(builder_, padded_, shape_, indexAt(tap)), tap);
            result = number == 0 ? next : map(builder_, {result, next}, next.type, [&](const Elements& e) {
                // Of equal elements, the first takes the whole gradient.
                if (kind == ReduceKind::Max && isFloat(next.type))
                    return select(less(e[0], e[1]) | apply(Op::NotEqual, {e[1], e[1]}), e[1], e[0]);
                return combine(kind, e[0], e[1]);
            });
        }
        return result;
    }

    Tensor folded(ReduceKind kind) const {
        return folded(kind, [](const Tensor& view, const auto&) { return view; });
    }

private:
    std::vector<Expr> indexAt(const std::vector<Expr>& tap) const {
        std::vector<Expr> index = positionsOf(shape_);
        for (std::size_t k = 0; k < tap.size(); ++k)
            index[first_ + k] = index[first_ + k] * windows_[k].stride + tap[k] * windows_[k].dilation;
        return index;
    }

    Tensor reduced(ReduceKind kind, const std::function<Tensor(const Tensor&, const std::vector<Expr>&)>& term) const {
        Axes axes(windows_.size());
        std::iota(axes.begin(), axes.end(), rankOf(shape_));
        std::vector<Expr> tap;
        std::ranges::transform(axes, std::back_inserter(tap), positionVariable);
        const Tensor terms = term(all(), tap);
        const Tensor pooled =
            kind == ReduceKind::Sum ? sum(builder_, terms, axes) : extreme(builder_, terms, axes, kind);
        builder_.favourFirst(pooled);
        return dropAxes(builder_, pooled, axes);
    }

    Builder& builder_;
    Windows windows_;
    Shape shape_;
    int first_;
    Tensor padded_;
};

void requireSmallPadding(Builder& builder, const Windows& windows) {
    for (const Window& window : windows)
        builder.require(lessEqual(2 * window.padding, spanOf(window)),
                        [] { return "a padding of {} is more than half the window of {}"; },
                        {window.padding, spanOf(window)});
}

/// Each output channel sees one input channel, so there is nothing for a matrix product to share.
Tensor convolveDepthwise(Builder& builder, const Tensor& x, const Tensor& weight, const Windows& windows,
                         DataType type) {
    const int channel = rankOf(x.shape) - static_cast<int>(windows.size()) - 1;
    Shape shape = x.shape;
    shape[channel] = weight.shape[0];
    std::vector<Expr> index = positionsOf(shape);
    if (shape != x.shape)
        index[channel] = floorDiv(index[channel], floorDiv(shape[channel].size, x.shape[channel].size));
    const Tensor input = reindex(builder, castTo(builder, x, {x.type}), shape, index);
    const Tensor rounded = castTo(builder, weight, {weight.type});
    return WindowViews(builder, input, windows, 0)
        .folded(ReduceKind::Sum, [&](const Tensor& view, std::vector<Expr> tap) {
            tap.insert(tap.begin(), {positionVariable(channel), 0});
            return map(builder, {view, reindex(builder, rounded, view.shape, tap)}, type,
                       [&](const Elements& e) { return convert(type, e[0]) * convert(type, e[1]); });
        });
}

} // namespace

Tensor unfold(Builder& builder, const Tensor& x, int axis, const Expr& size, const Expr& step) {
    Shape shape = x.shape;
    std::vector<Expr> index = positionsOf(shape);
    shape[axis] = {countWindows(builder, x, axis, {size, step})};
    index[axis] = index[axis] * step + positionVariable(rankOf(shape));
    shape.push_back({size});
    return reindex(builder, x, shape, index);
}

Tensor maxPool(Builder& builder, const Tensor& x, const Windows& windows) {
    requireSmallPadding(builder, windows);
    const Expr lowest = ruleOf(ReduceKind::Max).init(x.type).front();
    const Expr fill = cast(isFloat(x.type) ? Type(DataType::F64) : Type::index(), lowest);
    Tensor result = WindowViews(builder, x, windows, fill).folded(ReduceKind::Max);
    result.typeFrom = x.typeFrom;
    return result;
}

Tensor averagePool(Builder& builder, const Tensor& x, const Windows& windows, bool countsPadding) {
    if (!isFloat(x.type))
        throw Error("avg_pool takes floats, not " + describe(x));
    requireSmallPadding(builder, windows);
    const Tensor total =
        WindowViews(builder, keepType(builder, x, arithmeticType(x.type)), windows, 0).folded(ReduceKind::Sum);
    const DataType type = computeType(x.type);
    Expr count = real(type, 1);
    for (int axis = axisAt(x.shape, -std::ssize(windows)); const Window& window : windows) {
        const Expr margin = countsPadding ? window.padding : 0;
        const auto narrow = [](const Expr& index) { return cast(DataType::I32, index); };
        const Expr start = positionVariable(axis) * window.stride - window.padding;
        const Expr before = max(narrow(-margin - start), zero(DataType::I32));
        const Expr after = max(narrow(start + window.size - x.shape[axis++].size - margin), zero(DataType::I32));
        const bool isWhole = margin == window.padding && !window.roundsUp;
        count = count * cast(type, isWhole ? window.size : narrow(window.size) - before - after);
    }
    return map(builder, {total}, total.type, [&](const Elements& e) { return apply(Op::Div, {e[0], count}); });
}

Tensor convolve(Builder& builder, const Tensor& x, const Tensor& weight, const Windows& windows, const Expr& groups) {
    const auto context = [&] { return fmt::format("cannot convolve {} with {}", describe(x), describe(weight)); };
    const int spatial = static_cast<int>(windows.size());
    const int channel = axisAt(x.shape, -spatial - 1);
    const Expr &outputs = weight.shape[0].size, &perGroup = weight.shape[1].size;
    builder.require(equal(x.shape[channel].size, perGroup * builder.extent(groups)),
                    [&] { return context() + ": {} channels are not {} groups of {}"; },
                    {x.shape[channel].size, groups, perGroup});
    builder.require(equal(mod(outputs, groups), 0), [&] { return context() + ": {} filters do not make {} groups"; },
                    {outputs, groups});
    if (perGroup == Expr(1) && groups != Expr(1))
        return convolveDepthwise(builder, x, weight, windows, productType(x, weight));

    // [..., channels, places..., taps...] to [..., groups, channels of a group and taps, places].
    const Tensor columns = WindowViews(builder, x, windows, 0).all();
    std::vector<int> order(columns.shape.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::rotate(order.begin() + channel + 1, order.end() - spatial, order.end());
    const Shape places(columns.shape.begin() + channel + 1, columns.shape.end() - spatial);
    const Axis depth{elementCount({weight.shape.begin() + 1, weight.shape.end()})};
    Shape shape(x.shape.begin(), x.shape.begin() + channel);
    shape.insert(shape.end(), {{groups}, depth, {elementCount(places)}});
    const Tensor right = withShape(builder, permute(builder, columns, order), shape);
    shape.end()[-2] = {floorDiv(outputs, groups)};
    shape.back() = depth;
    const Tensor filters = withShape(builder, weight, {shape.end() - 3, shape.end()});
    const Tensor left =
        reindex(builder, filters, shape,
                {positionVariable(channel), positionVariable(channel + 1), positionVariable(channel + 2)});
    shape.resize(channel);
    shape.push_back({outputs});
    shape.insert(shape.end(), places.begin(), places.end());
    return withShape(builder, matmul(builder, left, right), shape);
}

} // namespace tileroll::ir
