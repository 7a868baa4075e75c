#include "program/reductions.hpp"

#include "program/casts.hpp"
#include "program/elementwise.hpp"
#include "program/one_pass.hpp"
#include "program/scalar.hpp"
#include "program/views.hpp"

#include <tileroll/error.hpp>

#include <algorithm>
#include <cmath>
#include <fmt/format.h>
#include <limits>

namespace tileroll::ir {
namespace {

Tensor reduce(Builder& builder, const Tensor& x, Axes axes, ReduceKind kind) {
    std::erase_if(axes, [&](int axis) { return isOne(x.shape[axis]); });
    if (axes.empty())
        return x;
    std::ranges::sort(axes);
    Shape shape = x.shape;
    for (const int axis : axes)
        shape[axis] = {1};
    return builder.add(Reduce{kind, axes}, {x}, x.type, shape);
}

Expr countOf(const Tensor& x, const Axes& axes) {
    Shape reduced;
    for (const int axis : axes)
        reduced.push_back(x.shape[axis]);
    return cast(DataType::F64, elementCount(reduced));
}

Tensor floats(Builder& builder, const Tensor& x, std::string_view function) {
    if (!isFloat(x.type))
        throw Error(fmt::format("{} takes floats, not {}; cast it with .float()", function, describe(x)));
    return keepType(builder, x, arithmeticType(x.type));
}

/// `x` less its largest, and the sum of the exponentials of that.
std::pair<Tensor, Tensor> shiftedWithTotal(Builder& builder, const Tensor& x, const Axes& axes) {
    const Tensor shifted = applied(builder, "sub", {x, detached(reduce(builder, x, axes, ReduceKind::Max))});
    return {shifted, sum(builder, applied(builder, "exp", {shifted}), axes)};
}

/// Each of the constant orders' formulas, chosen when `p` is known.
Tensor normOfAnyOrder(Builder& builder, const Tensor& x, const Axes& axes, const Expr& p) {
    const DataType type = computeType(x.type);
    const auto is = [&](double order) { return equal(p, real(DataType::F64, order)); };
    const double infinity = std::numeric_limits<double>::infinity();
    const Tensor size = applied(builder, "abs", {x});
    const Tensor terms = map(builder, {size, p}, x.type, [&](const Elements& e) {
        const Expr counted = cast(type, apply(Op::NotEqual, {e[0], zero(type)}));
        const Expr power = apply(Op::Pow, {e[0], cast(type, p)});
        return select(is(2), e[0] * e[0],
                      select(is(1) | is(infinity) | is(-infinity), e[0], select(is(0), counted, power)));
    });
    const Tensor signedSize =
        map(builder, {size, p}, x.type, [&](const Elements& e) { return select(is(-infinity), -e[0], e[0]); });
    const Tensor total = sum(builder, terms, axes), furthest = reduce(builder, signedSize, axes, ReduceKind::Max);
    return map(builder, {total, furthest}, x.type, [&](const Elements& e) {
        const Expr root = apply(Op::Pow, {e[0], cast(type, apply(Op::Div, {real(DataType::F64, 1), p}))});
        const Expr finite = select(is(2), apply(Op::Sqrt, {e[0]}), select(is(1) | is(0), e[0], root));
        return select(is(infinity), max(e[1], zero(type)), select(is(-infinity), -e[1], finite));
    });
}

} // namespace

Tensor sum(Builder& builder, const Tensor& x, const Axes& axes) {
    return reduce(builder, keepType(builder, x, totalType(x.type)), axes, ReduceKind::Sum);
}

Tensor prod(Builder& builder, const Tensor& x, const Axes& axes) {
    return reduce(builder, keepType(builder, x, totalType(x.type)), axes, ReduceKind::Prod);
}

Tensor mean(Builder& builder, const Tensor& x, const Axes& axes) {
    return applied(builder, "div", {sum(builder, floats(builder, x, "mean"), axes), countOf(x, axes)});
}

Tensor variance(Builder& builder, const Tensor& given, const Axes& axes, const Expr& correction) {
    // The mean's rounding error is in proportion to the values, and would swamp a small spread. So they are taken from
    // the first of them, which is exact for those near it. Halves keep the difference of opposite signs finite.
    const Tensor x = floats(builder, given, "var");
    Shape shape = x.shape;
    std::vector<Expr> index = positionsOf(shape);
    for (const int axis : axes) {
        shape[axis] = {1};
        index[axis] = 0;
    }
    const Tensor shifted =
        map(builder, {x, detached(reindex(builder, x, shape, index))}, x.type, [](const Elements& e) {
            const Expr half = real(e[0].type().element, 0.5);
            return e[0] * half - e[1] * half;
        });
    const Tensor centred = applied(builder, "sub", {shifted, detached(mean(builder, shifted, axes))});
    const Expr freedom = max(countOf(x, axes) - cast(DataType::F64, correction), real(DataType::F64, 0));
    return applied(builder, "div",
                   {sum(builder, applied(builder, "square", {centred}), axes), freedom * real(DataType::F64, 0.25)});
}

Tensor norm(Builder& builder, const Tensor& given, const Axes& axes, const Expr& p) {
    const Tensor x = floats(builder, given, "norm");
    if (!constantValue(p))
        return normOfAnyOrder(builder, x, axes, cast(DataType::F64, p));
    const double order = *constantValue(p);
    if (order == 2)
        return map(builder, {sum(builder, applied(builder, "square", {x}), axes)}, x.type, [](const Elements& e) {
            // The choice gives a gradient of 0 at 0.
            const Expr nothing = zero(e[0].type());
            return select(equal(e[0], nothing), nothing, apply(Op::Sqrt, {e[0]}));
        });
    if (order == 0)
        return sum(builder, keepType(builder, applied(builder, "ne", {x, Expr(0)}), x.type), axes);
    const Tensor size = applied(builder, "abs", {x});
    if (order == 1)
        return sum(builder, size, axes);
    if (std::isinf(order)) {
        const Tensor furthest = reduce(builder, size, axes, order > 0 ? ReduceKind::Max : ReduceKind::Min);
        return applied(builder, "relu", {furthest});
    }
    const Tensor total = sum(builder, applied(builder, "pow", {size, p}), axes);
    return applied(builder, "pow", {total, elementwise(builder, "reciprocal", {p})});
}

Tensor extreme(Builder& builder, const Tensor& x, const Axes& axes, ReduceKind kind) {
    if (x.type == DataType::Bool)
        return applied(builder, "gt", {reduce(builder, keepType(builder, x, DataType::I32), axes, kind), Expr(0)});
    return reduce(builder, x, axes, kind);
}

Tensor placeOfExtreme(Builder& builder, const Tensor& given, int axis, ReduceKind kind) {
    const Tensor x = keepType(builder, given, given.type == DataType::Bool ? DataType::I32 : given.type);
    const Expr nowhere = integer(DataType::I64, std::numeric_limits<std::int64_t>::max());
    const Tensor best = reduce(builder, x, {axis}, kind);
    const Tensor places =
        map(builder, {x, best}, DataType::I64, [&](const Elements& e) { return placeIfBest(e[0], e[1], axis); });
    return map(builder, {reduce(builder, places, {axis}, ReduceKind::Min)}, DataType::I64,
               [&](const Elements& e) { return select(equal(e[0], nowhere), zero(DataType::I64), e[0]); });
}

Tensor logSumExp(Builder& builder, const Tensor& given, const Axes& axes) {
    const Tensor x = keepType(builder, given, isFloat(given.type) ? arithmeticType(given.type) : DataType::F32);
    const Tensor top = reduce(builder, x, axes, ReduceKind::Max);
    // Shifting by an infinity would give NaN.
    const Tensor shift = detached(maskedFill(builder, top, applied(builder, "isinf", {top}), Expr(0)));
    const Tensor total = sum(builder, applied(builder, "exp", {applied(builder, "sub", {x, shift})}), axes);
    return applied(builder, "add", {applied(builder, "log", {total}), shift});
}

Tensor softmax(Builder& builder, const Tensor& x, const Axes& axes) {
    const auto [shifted, total] = shiftedWithTotal(builder, floats(builder, x, "softmax"), axes);
    return applied(builder, "mul", {applied(builder, "exp", {shifted}), applied(builder, "reciprocal", {total})});
}

Tensor logSoftmax(Builder& builder, const Tensor& x, const Axes& axes) {
    const auto [shifted, total] = shiftedWithTotal(builder, floats(builder, x, "log_softmax"), axes);
    return applied(builder, "sub", {shifted, applied(builder, "log", {total})});
}

DataType productType(const Tensor& a, const Tensor& b) {
    const DataType type = promote(arithmeticType(a.type), arithmeticType(b.type));
    if (type == DataType::Bool)
        throw Error("@ takes numbers, not bools; cast them");
    return isFloat(type) ? type : computeType(type);
}

Tensor matmul(Builder& builder, const Tensor& a, const Tensor& b) {
    const auto context = [&] { return fmt::format("cannot multiply {} by {}", describe(a), describe(b)); };
    if (a.shape.empty() || b.shape.empty())
        throw Error(context() + ": @ needs an axis on both sides; write *");
    const Tensor left = a.shape.size() == 1 ? insertAxis(builder, a, 0) : a;
    const Tensor right = b.shape.size() == 1 ? insertAxis(builder, b, 1) : b;
    const Axis &rows = left.shape.end()[-2], &depth = left.shape.back(), &columns = right.shape.back();
    const Axis& rightDepth = right.shape.end()[-2];
    // Rows are independent, so a *S can serve as them while there is no batch to line up with it.
    if (isStar(depth) || isStar(rightDepth) || isStar(columns) || (isStar(rows) && right.shape.size() > 2))
        throw Error(context() + ": a * can only stand for leading axes");
    builder.requireEqual(depth, rightDepth, context);

    const Shape batch =
        commonShape({left.shape.begin(), left.shape.end() - 2}, {right.shape.begin(), right.shape.end() - 2});
    const auto batchOf = [&](const Axis& first, const Axis& second) {
        Shape shape = batch;
        shape.insert(shape.end(), {first, second});
        return shape;
    };
    const Tensor product = builder.add(Product{},
                                       {broadcastTo(builder, left, batchOf(rows, depth), context),
                                        broadcastTo(builder, right, batchOf(depth, columns), context)},
                                       productType(a, b), batchOf(rows, columns));
    Axes added;
    if (a.shape.size() == 1)
        added.push_back(rankOf(batch));
    if (b.shape.size() == 1)
        added.push_back(rankOf(batch) + 1);
    return dropAxes(builder, product, added);
}

} // namespace tileroll::ir
