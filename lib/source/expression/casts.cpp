// Constants, conversions and vectors.
#include "expression/index.hpp"
#include "support/check.hpp"

#include <algorithm>
#include <cmath>

namespace tileroll {
namespace {

/// The whole numbers that even the narrowest floats hold. Some have no negative zero.
bool fitsEveryFloat(double value) {
    return std::abs(value) <= 8 && value == std::floor(value) && !(value == 0 && std::signbit(value));
}

/// Whether a value of type `from` comes back unchanged from a cast to `to`.
bool survives(DataType from, DataType to) {
    // An infinity of the one 8-bit float that has it saturates on the way back.
    if (isFloat(from))
        return from != DataType::F8E5M2 && isFloat(to) && sizeOf(to) >= 4 && sizeOf(to) > sizeOf(from);
    if (from == DataType::Bool || from == to)
        return true;
    return isFloat(to) ? sizeOf(to) >= 4 && sizeOf(to) > sizeOf(from) : sizeOf(to) > sizeOf(from);
}

bool isWideInteger(DataType type) {
    return type == DataType::I32 || type == DataType::I64;
}

struct Bounds {
    std::int64_t lowest;
    std::int64_t highest;
};

Bounds boundsOf(DataType type) {
    const int bits = 8 * std::min(sizeOf(type), 4);
    return type == DataType::U8 || type == DataType::Bool
               ? Bounds{0, 255}
               : Bounds{-(std::int64_t{1} << (bits - 1)), (std::int64_t{1} << (bits - 1)) - 1};
}

/// Of an I32, as far as a few steps of unpacking bits show them.
Bounds boundsOf(const Expr& e, int steps = 4) {
    const Bounds any = boundsOf(DataType::I32);
    if (const auto value = e.asInteger())
        return {*value, *value};
    if (steps == 0 || e.operands().empty())
        return any;
    const auto of = [&](std::size_t operand) { return boundsOf(e.operand(operand), steps - 1); };
    const std::int64_t last = e.operands().back().asInteger().value_or(-1);
    switch (e.op()) {
    case Op::Cast: return isFloat(e.operand(0).type().element) ? any : boundsOf(e.operand(0).type().element);
    case Op::And: {
        const std::int64_t mask = std::max(last, e.operand(0).asInteger().value_or(-1));
        return mask >= 0 ? Bounds{0, mask} : any;
    }
    case Op::Mod: return last > 0 ? Bounds{0, last - 1} : any;
    case Op::FloorDiv:
        return last > 0 ? Bounds{std::min<std::int64_t>(of(0).lowest, 0), std::max<std::int64_t>(of(0).highest, 0)}
                        : any;
    case Op::ShiftRight:
        return last >= 0 && last < 32
                   ? Bounds{of(0).lowest >> last, of(0).highest >> last}
                   : Bounds{std::min<std::int64_t>(of(0).lowest, 0), std::max<std::int64_t>(of(0).highest, 0)};
    case Op::Sub:
        return last >= 0 && of(0).lowest - last >= any.lowest ? Bounds{of(0).lowest - last, of(0).highest - last} : any;
    case Op::Select: return {std::min(of(1).lowest, of(2).lowest), std::max(of(1).highest, of(2).highest)};
    default: return any;
    }
}

/// Whether an I32 does not wrap in a narrower integer.
bool fitsIn(DataType narrow, const Expr& e) {
    if (e.type() != DataType::I32 || isFloat(narrow) || narrow == DataType::Bool)
        return false;
    const Bounds bounds = boundsOf(e);
    return bounds.lowest >= boundsOf(narrow).lowest && bounds.highest <= boundsOf(narrow).highest;
}

Expr castOfCast(Type type, const Expr& value) {
    const Expr& source = value.operand(0);
    const DataType first = source.type().element, middle = value.type().element;
    const Range range = source.node().range;
    const bool fits =
        source.type().isIndex && middle == DataType::I32 && range.lowest >= INT32_MIN && range.highest <= INT32_MAX;
    if (!fits && !survives(first, middle) && !fitsIn(middle, source))
        return {};
    if (source.type() == type)
        return source;
    if (isWideInteger(first) && isWideInteger(middle) && isWideInteger(type.element))
        return cast(type, source);
    return {};
}

Expr castConstant(Type type, const Expr& value) {
    const DataType from = value.type().element;
    if (!isNarrowFloat(type.element))
        return constant(type, convert(type.element, from, value.node().value));
    const Number single = convert(DataType::F32, from, value.node().value);
    return fitsEveryFloat(single.real()) ? constant(type, single) : Expr();
}

int laneOf(const Expr& lane, int lanes) {
    const auto value = lane.asInteger();
    check(value && *value >= 0 && *value < lanes, "a lane is a constant inside its vector");
    return static_cast<int>(*value);
}

Expr extract(const Expr& vector, int lane) {
    switch (vector.op()) {
    case Op::Broadcast: return vector.operand(0);
    case Op::Pack: return vector.operand(static_cast<std::size_t>(lane));
    case Op::Permute: {
        const int first = vector.operand(0).type().lanes;
        const auto source = static_cast<int>(*vector.operand(2 + static_cast<std::size_t>(lane)).asInteger());
        return source < first ? extract(vector.operand(0), source) : extract(vector.operand(1), source - first);
    }
    default: return vector.type().lanes == 1 ? vector : intern(Op::Extract, vector.type().element, {vector, lane});
    }
}

Expr pack(std::vector<Expr> scalars) {
    check(!scalars.empty(), "a vector has lanes");
    const Expr first = scalars[0];
    const auto lanes = static_cast<int>(scalars.size());
    bool same = true;
    bool whole = first.op() == Op::Extract && first.operand(0).type().lanes == lanes;
    for (int lane = 0; const Expr& scalar : scalars) {
        check(scalar.type() == first.type() && scalar.type().lanes == 1, "the lanes of a vector are like scalars");
        same &= scalar == first;
        whole = whole && scalar.op() == Op::Extract && scalar.operand(0) == first.operand(0) &&
                scalar.operand(1).asInteger() == lane;
        ++lane;
    }
    if (same || whole)
        return same ? broadcast(first, lanes) : first.operand(0);
    check(!first.type().isIndex, "an Index has no vectors");
    return intern(Op::Pack, Type(first.type().element, lanes), std::move(scalars));
}

Expr permute(std::vector<Expr> operands) {
    check(operands.size() > 2 && operands[0].type().element == operands[1].type().element,
          "a permutation has two like vectors and its lanes");
    const int first = operands[0].type().lanes, second = operands[1].type().lanes;
    const auto lanes = static_cast<int>(operands.size()) - 2;
    bool isFirst = lanes == first, isSecond = lanes == second;
    for (int lane = 0; lane < lanes; ++lane) {
        Expr& source = operands[2 + static_cast<std::size_t>(lane)];
        source = laneOf(source, first + second);
        isFirst &= source.asInteger() == lane;
        isSecond &= source.asInteger() == first + lane;
    }
    if (isFirst || isSecond)
        return operands[isFirst ? 0 : 1];
    if (lanes == 1) {
        const int source = laneOf(operands[2], first + second);
        return source < first ? extract(operands[0], source) : extract(operands[1], source - first);
    }
    const Type type(operands[0].type().element, lanes);
    return intern(Op::Permute, type, std::move(operands));
}

} // namespace

Expr integer(Type type, std::int64_t value) {
    if (type.lanes > 1)
        return broadcast(integer(type.element, value), type.lanes);
    if (isFloat(type.element))
        return real(type.element, static_cast<double>(value));
    return constant(type, convert(type.element, DataType::I64, {value}));
}

Expr real(DataType type, double value) {
    const DataType wide = isNarrowFloat(type) ? DataType::F32 : type;
    return cast(type, constant(wide, convert(wide, DataType::F64, Number::ofReal(value))));
}

Expr boolean(bool value) {
    return constant(DataType::Bool, {value});
}

Expr zero(Type type) {
    return integer(type, 0);
}

Expr cast(Type type, const Expr& value) {
    const int lanes = value.type().lanes;
    check(type.lanes == 1 || type.lanes == lanes, "a cast keeps the number of lanes");
    check(!type.isIndex || lanes == 1, "an Index has no vectors");
    type.lanes = lanes;
    if (value.type() == type)
        return value;
    if (value.op() == Op::Broadcast)
        return broadcast(cast(type.element, value.operand(0)), lanes);
    if (value.type().isIndex && type.element == DataType::Bool)
        return apply(Op::NotEqual, {value, 0});
    if (value.op() == Op::Constant || value.op() == Op::Cast)
        if (Expr folded = value.op() == Op::Cast ? castOfCast(type, value) : castConstant(type, value))
            return folded;
    return intern(Op::Cast, type, {value});
}

Expr bitcast(DataType type, const Expr& value) {
    const Type from = value.type();
    check(sizeOf(type) == sizeOf(from.element), "a bitcast keeps the width");
    if (from.isIndex)
        return bitcast(type, cast(DataType::I64, value));
    if (from.element == type)
        return value;
    if (value.op() == Op::Bitcast)
        return bitcast(type, value.operand(0));
    if (value.op() == Op::Broadcast)
        return broadcast(bitcast(type, value.operand(0)), from.lanes);
    if (value.op() == Op::Constant && value.node().value.bits == 0)
        return zero(type);
    if (value.op() == Op::Constant && !isNarrowFloat(type) && !isNarrowFloat(from.element)) {
        // A NaN's bits would not survive being held as a double and printed.
        const Number result = reinterpret(type, from.element, value.node().value);
        if (!isFloat(type) || !std::isnan(result.real()))
            return constant(type, result);
    }
    return intern(Op::Bitcast, Type(type, from.lanes), {value});
}

Expr roundStochastic(DataType type, const Expr& value, const Expr& bits) {
    const int lanes = value.type().lanes;
    check(isNarrowFloat(type) && value.type().element == DataType::F32 && bits.type() == Type(DataType::I32, lanes),
          "stochastic rounding takes an f32 and an i32 to a narrower float");
    return intern(Op::RoundStochastic, Type(type, lanes), {value, bits});
}

Expr broadcast(const Expr& scalar, int lanes) {
    if (scalar.type().lanes == lanes)
        return scalar;
    check(lanes > 1 && scalar.type().lanes == 1 && !scalar.type().isIndex, "only a machine scalar is broadcast");
    return intern(Op::Broadcast, Type(scalar.type().element, lanes), {scalar});
}

Expr rearrangeLanes(Op op, std::vector<Expr> operands) {
    if (op != Op::Extract)
        return op == Op::Pack ? pack(std::move(operands)) : permute(std::move(operands));
    check(operands.size() == 2, "an extraction has a vector and a lane");
    return extract(operands[0], laneOf(operands[1], operands[0].type().lanes));
}

} // namespace tileroll
