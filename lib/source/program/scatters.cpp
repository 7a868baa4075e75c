#include "program/scatters.hpp"

#include "program/casts.hpp"
#include "program/elementwise.hpp"
#include "program/views.hpp"

#include <tileroll/error.hpp>

#include <fmt/format.h>
#include <limits>
#include <optional>

namespace tileroll::ir {
namespace {

Tensor filledLike(Builder& builder, const Tensor& x, const Expr& value) {
    return builder.add(Map{value}, {}, value.type().element, x.shape, x.perItem);
}

/// `picks` has the shape of `source`.
Tensor combined(Builder& builder, const Tensor& x, int axis, const Tensor& picks, const Operand& source,
                const Combination& how) {
    const auto into = [&](const Tensor& base, const Operand& written, std::optional<ReduceKind> kind) {
        return scatter(builder, base, {{picks, axis}}, positionsOf(x.shape), written, kind);
    };
    if (how.includesSelf && !how.isMean)
        return into(x, source, how.kind);
    const Tensor counts =
        into(filledLike(builder, x, integer(DataType::I32, how.includesSelf)), Expr(1), ReduceKind::Sum);
    const Expr identity = ruleOf(*how.kind).init(x.type).front();
    const Tensor start = how.includesSelf ? x : map(builder, {x, counts}, x.type, [&](const Elements& e) {
        return select(equal(e[1], zero(DataType::I32)), e[0], identity);
    });
    Tensor total = into(start, source, how.kind);
    if (!how.isMean)
        return total;
    return map(builder, {total, counts}, x.type, [&](const Elements& e) {
        const DataType type = x.type == DataType::Bool ? DataType::I32 : computeType(x.type);
        const Expr count = cast(type, max(e[1], integer(DataType::I32, 1)));
        return convert(x.type, apply(isFloat(type) ? Op::Div : Op::FloorDiv, {cast(type, e[0]), count}));
    });
}

} // namespace

void requireIntegers(const Tensor& picks) {
    if (picks.type == DataType::Bool)
        throw Error("a mask cannot be an index here, since a size would depend on the data; write "
                    "where(mask, a, b) or x.masked_fill(mask, value)");
    if (isFloat(picks.type))
        throw Error("an index must be an integer tensor, not " + describe(picks) + "; cast it with .long()");
}

void requireFits(Builder& builder, const Tensor& x, int axis, const Tensor& picks, const Builder::Message& context) {
    requireIntegers(picks);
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
}

Expr isWithin(const Expr& pick, const Expr& size) {
    const DataType type = pick.type().element;
    const Expr last = type == DataType::I32 ? min(size - 1, std::numeric_limits<int>::max()) : size - 1;
    return lessEqual(zero(type), pick) & lessEqual(pick, cast(type, last));
}

Tensor scatter(Builder& builder, const Tensor& x, const Picks& picks, std::vector<Expr> index, const Operand& source,
               std::optional<ReduceKind> combine) {
    // What is combined is held in a type that has arithmetic.
    const DataType type = !combine ? x.type : x.type == DataType::Bool ? DataType::I32 : computeType(x.type);
    const auto* given = std::get_if<Tensor>(&source);
    const Tensor written = given && given->type == type
                               ? *given
                               : mapOver(builder, picks.front().first.shape, {source}, type,
                                         [&](const Elements& e) { return convert(type, convert(x.type, e[0])); });
    std::vector operands{keepType(builder, x, type), written};
    for (const auto& [tensor, axis] : picks) {
        index[axis] = cast(Type::index(), operandVariable(static_cast<int>(operands.size()), tensor.type));
        operands.push_back(tensor);
    }
    Tensor result = builder.add(Scatter{std::move(index), combine}, operands, type, x.shape);
    builder.locateIndices(result);
    result = keepType(builder, result, x.type);
    result.isRounded = !combine;
    result.typeFrom = x.typeFrom;
    return result;
}

Tensor scatterAlong(Builder& builder, const Tensor& x, int axis, const Tensor& picks, const Operand& source,
                    const Combination& how) {
    const auto context = [&] {
        return fmt::format("cannot scatter {} into {} by {}", describe(source), describe(x), describe(picks));
    };
    requireFits(builder, x, axis, picks, context);
    const auto* given = std::get_if<Tensor>(&source);
    if (!given)
        return combined(builder, x, axis, picks, source, how);
    if (given->shape.empty())
        return combined(builder, x, axis, picks, broadcastTo(builder, *given, picks.shape, context), how);
    requireFits(builder, *given, -1, picks, context);
    return combined(builder, x, axis, picks, reindex(builder, *given, picks.shape, positionsOf(picks.shape)), how);
}

Tensor scatterSlices(Builder& builder, const Tensor& x, int axis, const Tensor& picks, const Operand& source,
                     const Combination& how) {
    const auto context = [&] {
        return fmt::format("cannot write {} into {} at {}", describe(source), describe(x), describe(picks));
    };
    requireIntegers(picks);
    if (rankOf(picks.shape) > 1 || starOf(picks.shape))
        throw Error(context() + ": the index must have one axis");
    Shape shape = x.shape;
    shape[axis] = {elementCount(picks.shape)};
    const Tensor spread = reindex(builder, withShape(builder, picks, {shape[axis]}), shape, {positionVariable(axis)});
    const auto* given = std::get_if<Tensor>(&source);
    return combined(builder, x, axis, spread, given ? conformTo(builder, *given, shape, context) : source, how);
}

} // namespace tileroll::ir
