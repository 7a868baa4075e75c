#include "program/casts.hpp"

#include "program/random.hpp"
#include "program/scalar.hpp"

#include <tileroll/error.hpp>

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <fmt/format.h>

namespace tileroll::ir {
namespace {

/// `rounded(t)` for the type t that `type` has at run time.
Expr byType(const Builder& builder, const ElementType& type, const std::function<Expr(DataType)>& rounded) {
    if (!type.from)
        return rounded(type.type);
    const Buffer& buffer = builder.program().buffers[*type.from];
    Expr result;
    for (auto choice = buffer.types.rbegin(); choice != buffer.types.rend(); ++choice) {
        const Expr value = cast(computeType(type.type), rounded(*choice));
        result = result ? select(equal(typeOf(buffer, *type.from), static_cast<int>(*choice)), value, result) : value;
    }
    return result;
}

Tensor roundedTo(Tensor x, const ElementType& type) {
    x.isRounded = true;
    x.typeFrom = type.from;
    return x;
}

Expr roundNumber(DataType type, const Expr& number, OutOfRange outOfRange) {
    const Expr given = convert(type, number);
    if (!isNarrowFloat(type))
        return given;
    // Casts to narrow floats are not folded, and a bound that is a constant makes a cheaper clamp.
    const FloatLimits limits = limitsOf(type);
    const auto known = given.asFloat();
    const Expr rounded =
        known && std::abs(*known) <= limits.max ? real(DataType::F32, nearestIn(type, *known)) : roundTo(type, given);
    if (outOfRange == OutOfRange::Rounds)
        return rounded;
    const Expr size = apply(Op::Abs, {given});
    const Expr fits = less(real(DataType::F32, limits.tiny * limits.eps / 2), size) &
                      lessEqual(size, real(DataType::F32, limits.max));
    return select(fits, rounded, given);
}

} // namespace

FloatLimits limitsOf(DataType type) {
    switch (type) {
    case DataType::F16: return {65504, 0x1p-14, 0x1p-10};
    case DataType::BF16: return {0x1.fep127, 0x1p-126, 0x1p-7};
    case DataType::F32: return {FLT_MAX, FLT_MIN, FLT_EPSILON};
    case DataType::F8E4M3: return {448, 0x1p-6, 0x1p-3};
    case DataType::F8E5M2: return {57344, 0x1p-14, 0x1p-2};
    case DataType::F8E4M3FNUZ: return {240, 0x1p-7, 0x1p-3};
    case DataType::F8E5M2FNUZ: return {57344, 0x1p-15, 0x1p-2};
    default: return {DBL_MAX, DBL_MIN, DBL_EPSILON};
    }
}

double nearestIn(DataType type, double value) {
    if (value == 0 || !std::isfinite(value))
        return value;
    const FloatLimits limits = limitsOf(type);
    const double gap = std::max(std::ldexp(1.0, std::ilogb(value)), limits.tiny) * limits.eps;
    return std::copysign(value - std::remainder(value, gap), value);
}

ElementType elementTypeOf(const Builder& builder, const Tensor& x) {
    const auto from = x.input ? x.input : x.typeFrom;
    if (!from || builder.program().buffers[*from].types.size() == 1)
        return {x.type};
    DataType all = DataType::Bool;
    for (const DataType type : builder.program().buffers[*from].types)
        all = promote(all, type);
    return {all, from};
}

Tensor castTo(Builder& builder, const Tensor& x, const ElementType& type) {
    if (x.type == type.type && !type.from && (x.isRounded || !isNarrowFloat(x.type)))
        return roundedTo(
            {.id = x.id, .type = x.type, .shape = x.shape, .perItem = x.perItem, .isDetached = x.isDetached}, type);
    return roundedTo(map(builder, {x}, type.type,
                         [&](const Elements& e) {
                             return byType(builder, type, [&](DataType choice) { return roundTo(choice, e[0]); });
                         }),
                     type);
}

Tensor castStochastically(Builder& builder, const Tensor& x, const ElementType& type, const Operand& seed) {
    if (!type.from && !isNarrowFloat(type.type))
        throw Error(fmt::format("stochastic rounding is for floats narrower than f32, not {}", nameOf(type.type)));
    const Expr item = prepareToDraw(builder, x.shape, x.perItem, seed);
    const auto formula = [&](const Elements& e) {
        const Expr bits = roundingBits(e[1], item, rowMajorIndex(x.shape));
        return byType(builder, type, [&](DataType choice) {
            return isNarrowFloat(choice) ? cast(DataType::F32, roundStochastic(choice, cast(DataType::F32, e[0]), bits))
                                         : convert(choice, e[0]);
        });
    };
    return roundedTo(map(builder, {x, seed}, type.type, formula), type);
}

Tensor keepType(Builder& builder, const Tensor& x, DataType type) {
    return x.type == type ? x : map(builder, {x}, type, [&](const Elements& e) { return convert(type, e[0]); });
}

Operand asElementOf(const Builder& builder, const Tensor& x, const Operand& number, OutOfRange outOfRange) {
    const auto* scalar = std::get_if<Expr>(&number);
    if (!scalar || !(isNarrowFloat(x.type) || (x.typeFrom && isFloat(x.type))))
        return number;
    return byType(builder, {x.type, x.typeFrom},
                  [&](DataType choice) { return roundNumber(choice, *scalar, outOfRange); });
}

Tensor reinterpret(Builder& builder, const Tensor& x, DataType type) {
    if (sizeOf(type) != sizeOf(x.type))
        throw Error(fmt::format("cannot view {} as {}: the types must be equally wide", describe(x), nameOf(type)));
    const auto asBits = [](DataType t) { return t == DataType::Bool ? DataType::U8 : t; };
    const auto formula = [&](const Elements& e) {
        return cast(computeType(type), bitcast(asBits(type), cast(asBits(x.type), e[0])));
    };
    return type == x.type ? castTo(builder, x, {type}) : roundedTo(map(builder, {x}, type, formula), {type});
}

Expr choose(const Expr& position, std::span<const Expr> starts, std::span<const Expr> choices) {
    if (choices.size() == 1)
        return choices.front();
    const std::size_t half = choices.size() / 2;
    return select(less(position, starts[half]), choose(position, starts.first(half), choices.first(half)),
                  choose(position, starts.subspan(half), choices.subspan(half)));
}

Tensor fromScalars(Builder& builder, const Shape& shape, const std::vector<Expr>& scalars,
                   std::optional<ElementType> type) {
    for (const Axis& axis : shape)
        builder.extent(axis.size);
    const std::vector<Operand> operands(scalars.begin(), scalars.end());
    if (!type)
        type = {resultType(operands)};
    const auto formula = [&](const Elements&) {
        std::vector<Expr> starts, choices;
        for (const Expr& scalar : scalars) {
            starts.emplace_back(std::int64_t{std::ssize(starts)});
            choices.push_back(byType(builder, *type, [&](DataType choice) { return roundTo(choice, scalar); }));
        }
        return choose(rowMajorIndex(shape), starts, choices);
    };
    checkLimits(shape);
    return roundedTo(mapOver(builder, shape, operands, type->type, formula), *type);
}

Tensor arange(Builder& builder, const Expr& start, const Expr& end, const Expr& step, std::optional<ElementType> type) {
    const bool isWhole = !isFloat(resultType({start, end, step}));
    const Type common = isWhole ? Type::index() : DataType::F64;
    const Expr first = cast(common, start), stride = cast(common, step), last = cast(common, end);
    builder.require(logicalNot(equal(stride, zero(common))), [] { return "the step of arange cannot be 0"; });
    const auto subtract = [](const Expr& a, const Expr& b) { return integerArithmetic(Op::Sub, a, b); };
    const Expr count = isWhole ? subtract(0, integerArithmetic(Op::FloorDiv, subtract(first, last), stride))
                               : cast(Type::index(), apply(Op::Ceil, {apply(Op::Div, {last - first, stride})}));
    const Shape shape{{builder.extent(count)}};
    if (!type)
        type = {isWhole ? DataType::I64 : DataType::F32};
    const DataType machine = isWhole ? DataType::I64 : DataType::F64;
    const Expr value = cast(machine, first) + cast(machine, positionVariable(0)) * cast(machine, stride);
    const Expr body = byType(builder, *type, [&](DataType choice) { return roundTo(choice, value); });
    return roundedTo(builder.add(Map{body}, {}, type->type, shape), *type);
}

} // namespace tileroll::ir
