#include "program/random.hpp"

#include "program/scalar.hpp"

#include <tileroll/error.hpp>

#include <algorithm>
#include <fmt/format.h>
#include <functional>
#include <numbers>

namespace tileroll::ir {
namespace {

/// x ^= x >> count, without the sign; then x *= factor.
Expr scramble(const Expr& x, int count, std::uint64_t factor) {
    const Type type = x.type();
    const int width = 8 * sizeOf(type.element);
    const Expr shifted = apply(Op::ShiftRight, {x, integer(type, count)});
    const Expr high = shifted & integer(type, (std::int64_t{1} << (width - count)) - 1);
    return apply(Op::Xor, {x, high}) * integer(type, static_cast<std::int64_t>(factor));
}

/// SplitMix64's output function.
Expr mix(const Expr& x) {
    const Expr stirred = x + integer(DataType::I64, static_cast<std::int64_t>(0x9e3779b97f4a7c15));
    return scramble(scramble(scramble(stirred, 30, 0xbf58476d1ce4e5b9), 27, 0x94d049bb133111eb), 31, 1);
}

Expr word(std::int64_t value) {
    return integer(DataType::I64, value);
}

Expr shiftedRight(const Expr& x, int count) {
    return apply(Op::ShiftRight, {x, word(count)});
}

Expr lowHalf(const Expr& x) {
    return x & word(0xFFFFFFFF);
}

Expr highHalf(const Expr& x) {
    return lowHalf(shiftedRight(x, 32));
}

Expr streamOf(const Expr& seed, const Expr& item) {
    return mix(mix(cast(DataType::I64, seed)) + cast(DataType::I64, item));
}

/// Two times 32 bits, each in an I64.
struct RandomWords {
    Expr first;
    Expr second;

    /// From 0 to 2^count - 1.
    Expr bits(int count) const {
        return count <= 32 ? shiftedRight(first, 32 - count)
                           : first * word(std::int64_t{1} << (count - 32)) + shiftedRight(second, 64 - count);
    }
};

/// Philox2x32-10, of Salmon, Moraes, Dror and Shaw.
RandomWords philox(const Expr& counter, const Expr& key) {
    RandomWords words{lowHalf(counter), highHalf(counter)};
    for (std::int64_t round = 0; round < 10; ++round) {
        const Expr product = words.first * word(0xD256D193);
        const Expr mixed = apply(Op::Xor, {shiftedRight(product, 32), key + word(round * 0x9E3779B9)});
        // What is above the second word's 32 bits is never looked at.
        words = {lowHalf(apply(Op::Xor, {mixed, words.second})), product};
    }
    return {words.first, lowHalf(words.second)};
}

Tensor drawn(Builder& builder, const Draw& draw, DataType type,
             const std::function<Expr(const RandomWords&)>& formula) {
    for (const Axis& axis : draw.shape)
        builder.extent(axis.size);
    const Expr item = prepareToDraw(builder, draw.shape, draw.perItem, draw.seed);
    const Expr call = word(builder.nextDraw());
    return mapOver(builder, draw.shape, {draw.seed}, type, [&](const Elements& e) {
        // The key has only 32 bits, so each stream also counts from a place of its own.
        const Expr start = mix(streamOf(e[0], item) + call);
        return formula(philox(start + cast(DataType::I64, rowMajorIndex(draw.shape)), mix(start)));
    });
}

/// `bits` / 2^count.
Expr fractionOf(const Expr& bits, int count, DataType type) {
    return cast(type, count < 32 ? cast(DataType::I32, bits) : bits) * real(type, std::ldexp(1.0, -count));
}

int precisionOf(DataType type) {
    return 1 - std::ilogb(limitsOf(type).eps);
}

void requireFloats(const ElementType& type, std::string_view function) {
    if (!isFloat(type.type))
        throw Error(fmt::format("{} gives floats, not {}; write randint", function, nameOf(type.type)));
}

} // namespace

Expr prepareToDraw(Builder& builder, const Shape& shape, bool perItem, const Operand& seed) {
    const auto* tensor = std::get_if<Tensor>(&seed);
    if (!isInteger(resultType({seed})) || (tensor && !tensor->shape.empty()))
        throw Error("the seed must be an int or an integer tensor without axes, not " + describe(seed));
    builder.keepOrderOf(shape);
    if (!tensor)
        builder.useAsSeed(std::get<Expr>(seed));
    perItem = perItem || (tensor ? tensor->perItem : std::get<Expr>(seed).perItem()) ||
              std::ranges::any_of(shape, &Expr::perItem, &Axis::size);
    return perItem ? itemIndex() : Expr(0);
}

// Cheaper than Philox: the key is scalar work, and an element costs two rounds of 32-bit operations. After those the
// high bits, which decide the rounding, depend on every bit of the index.
Expr roundingBits(const Expr& seed, const Expr& item, const Expr& index) {
    const Expr key = streamOf(seed, item);
    const Expr first = scramble(cast(DataType::I32, index) + cast(DataType::I32, key), 16, 0x21f0aaad);
    return scramble(apply(Op::Xor, {first, cast(DataType::I32, shiftedRight(key, 32))}), 15, 0x735a2d97);
}

Tensor uniform(Builder& builder, const Draw& draw, const ElementType& type) {
    requireFloats(type, "rand");
    // With no more bits than the type has, nothing rounds up to 1.
    int count = precisionOf(type.type);
    for (const DataType choice : type.from ? builder.program().buffers[*type.from].types : std::vector<DataType>())
        count = std::min(count, precisionOf(choice));
    Tensor result = drawn(builder, draw, type.type, [&](const RandomWords& words) {
        return fractionOf(words.bits(count), count, computeType(type.type));
    });
    result.typeFrom = type.from;
    return result;
}

Tensor normal(Builder& builder, const Draw& draw, const ElementType& type) {
    requireFloats(type, "randn");
    const DataType wide = computeType(type.type);
    // Box and Muller's transform. The radius is drawn from above 0, and the angle from -pi to pi.
    const Tensor values = drawn(builder, draw, wide, [&](const RandomWords& words) {
        const Expr size = fractionOf(words.bits(31), 31, wide) + real(wide, 0x1p-32);
        const Expr angle = cast(wide, cast(DataType::I32, words.second)) * real(wide, 0x1p-31 * std::numbers::pi);
        return apply(Op::Sqrt, {real(wide, -2) * apply(Op::Log, {size})}) * apply(Op::Cos, {angle});
    });
    return castTo(builder, values, type);
}

Tensor uniformIntegers(Builder& builder, const Draw& draw, const Expr& low, const Expr& high) {
    if (const Expr rises = less(low, high); rises.time() <= Time::Plan)
        builder.require(rises, [] { return "randint needs low < high, not {} and {}"; }, {low, high});
    const Expr count = cast(DataType::I64, high) - cast(DataType::I64, low);
    return drawn(builder, draw, DataType::I64, [&](const RandomWords& words) {
        const Expr scaled = shiftedRight(words.first * count + shiftedRight(words.second * count, 32), 32);
        const Expr isSmall = less(word(0), count) & less(count, word(std::int64_t{1} << 31));
        // A count of 2^63 or more has wrapped, and what is drawn is then folded into it.
        const Expr all = words.bits(64);
        const Expr wide = select(less(count, word(0)),
                                 select(less(all, word(0)) & lessEqual(count, all), all - count, all), mod(all, count));
        return cast(DataType::I64, low) + select(isSmall, scaled, wide);
    });
}

Tensor dropout(Builder& builder, const Tensor& x, const Expr& chance, const Operand& seed) {
    if (!isFloat(x.type))
        throw Error("dropout takes floats, not " + describe(x));
    if (const auto known = constantValue(chance); known && !(*known >= 0 && *known <= 1))
        throw Error(fmt::format("the chance of dropout must be from 0 to 1, not {}", *known));
    const Expr dropped = cast(DataType::F64, chance);
    const Expr threshold = cast(DataType::I64, dropped * real(DataType::F64, 0x1p32));
    const Tensor kept = drawn(builder, {x.shape, x.perItem, seed}, DataType::Bool,
                              [&](const RandomWords& words) { return lessEqual(threshold, words.first); });
    const Expr one = real(DataType::F64, 1), scale = apply(Op::Div, {one, one - dropped});
    const DataType type = arithmeticType(x.type);
    Tensor result = map(builder, {x, kept, scale}, type,
                        [&](const Elements& e) { return select(e[1], e[0] * convert(type, e[2]), zero(e[0].type())); });
    result.typeFrom = type == x.type ? x.typeFrom : std::nullopt;
    return result;
}

} // namespace tileroll::ir
