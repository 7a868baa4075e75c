#include "reference/range.hpp"

#include "reference/arithmetic.hpp"
#include "reference/numbers.hpp"

#include <array>
#include <cmath>
#include <cstring>

namespace tileroll::reference {
namespace {

constexpr Range eitherZero{-1, 0};
constexpr Range eitherTruth{0, 1};
constexpr Range nothing{highestKey, -highestKey};

Range exactlyReal(double value) {
    return exactly(keyOf(value));
}

Range truth(bool holds) {
    return exactly(Key{holds ? 1 : 0});
}

// Comparisons.

template <class Number>
Range compareRanges(Op op, Number aLow, Number aHigh, Number bLow, Number bHigh) {
    const Range ends = hull(truth(comparison(op, aLow, bHigh)), truth(comparison(op, aHigh, bLow)));
    const bool meetInside = aLow < bHigh && bLow < aHigh;
    return meetInside ? eitherTruth : ends;
}

Range compareRanges(const Operation& operation, Range a, Range b) {
    if (!isFloat(operation.operand))
        return compareRanges(operation.op, a.low, a.high, b.low, b.high);
    if (isWild(a) || isWild(b))
        return eitherTruth;
    return compareRanges(operation.op, realOf(a.low), realOf(a.high), realOf(b.low), realOf(b.high));
}

// Integers.

/// Whether the results at the operands' bounds enclose all the others.
bool isMonotonic(const Operation& operation, Range a, Range b) {
    // Wrapping would break the order. It is ruled out by a margin that covers the doubles' error.
    const auto magnitude = [](Range r) { return std::max(-static_cast<double>(r.low), static_cast<double>(r.high)); };
    const double safe = static_cast<double>(highestIntegerOf(operation.result)) * 0.99;
    switch (operation.op) {
    case Op::Min:
    case Op::Max: return true;
    case Op::Add:
    case Op::Sub:
    case Op::Neg: return magnitude(a) + magnitude(b) < safe;
    case Op::Mul: return magnitude(a) * magnitude(b) < safe;
    case Op::FloorDiv: return b.low > 0;
    case Op::ShiftRight: return b.isExact();
    default: return false;
    }
}

Range integerRange(const Operation& operation, Range a, Range b) {
    const auto at = [&](Key x, Key y) { return exactly(integerOperation(operation.op, operation.result, x, y)); };
    if (a.isExact() && b.isExact())
        return at(a.low, b.low);
    if (isMonotonic(operation, a, b))
        return hull(hull(at(a.low, b.low), at(a.low, b.high)), hull(at(a.high, b.low), at(a.high, b.high)));
    constexpr std::uint64_t mostToTry = 32;
    const auto width = [](Range r) { return static_cast<std::uint64_t>(r.high) - static_cast<std::uint64_t>(r.low); };
    if (width(a) > mostToTry || width(b) > mostToTry)
        return anything(operation.result);
    Range result = nothing;
    for (Key i = 0; i <= a.high - a.low; ++i)
        for (Key j = 0; j <= b.high - b.low; ++j)
            result = hull(result, at(a.low + i, b.low + j));
    return result;
}

// Floats.

/// 4 ulp, and one for the C library's own error. No error changes the sign.
Range functionError(DataType type, double value) {
    if (!std::isfinite(value))
        return exactlyReal(value);
    const double magnitude = std::abs(value);
    const double error = 5 * (type == DataType::F32 ? std::max(magnitude * 0x1p-23, 0x1p-149)
                                                    : std::max(magnitude * 0x1p-52, 0x1p-1074));
    const auto bound = [&](double x) { return exactlyReal(std::copysign(roundTo(type, x), value)); };
    return hull(bound(std::max(magnitude - error, 0.0)), bound(magnitude + error));
}

/// The neighbours of the exact product. A sum of either encloses the sum that a fused multiply-add gives.
Range productError(DataType type, double a, double b) {
    const double rounded = roundTo(type, a * b);
    if (!std::isfinite(a) || !std::isfinite(b) || a == 0 || b == 0)
        return exactlyReal(rounded);
    const double residue = type == DataType::F32 ? a * b - rounded : std::fma(a, b, -rounded);
    if (residue == 0)
        return exactlyReal(rounded);
    const double towards = std::copysign(infinity, residue);
    const double neighbour = type == DataType::F32
                                 ? std::nextafter(static_cast<float>(rounded), static_cast<float>(towards))
                                 : std::nextafter(rounded, towards);
    return hull(exactlyReal(rounded), exactlyReal(neighbour));
}

Range realAt(const Operation& operation, double a, double b, double c) {
    const Op op = operation.op;
    const double value = realOperation(op, operation.result, a, b, c);
    if (operation.mode == Mode::Tolerant) {
        if (op == Op::Mul)
            return productError(operation.result, a, b);
        if (isApproximate(op))
            return functionError(operation.result, value);
        if (((op == Op::Min || op == Op::Max) && a == 0 && b == 0 && std::signbit(a) != std::signbit(b)) ||
            (op == Op::Mod && value == 0))
            return eitherZero;
        if (op == Op::CopySign && std::isnan(b))
            return hull(exactlyReal(value), exactlyReal(-value));
    }
    return exactlyReal(roundTo(operation.result, value));
}

/// Where to evaluate a function that is monotonic on each side of zero.
class Corners {
public:
    explicit Corners(Range range) : values_{realOf(range.low), realOf(range.high), -0.0, 0.0} {
        count_ = range.isExact() ? 1 : range.low < 0 && range.high >= 0 ? 4 : 2;
    }
    const double* begin() const { return values_.data(); }
    const double* end() const { return values_.data() + count_; }

private:
    std::array<double, 4> values_;
    int count_;
};

Range atCorners(const Operation& operation, Range a, Range b, Range c) {
    Range result = nothing;
    for (const double x : Corners(a))
        for (const double y : Corners(b))
            for (const double z : Corners(c))
                result = hull(result, realAt(operation, x, y, z));
    return result;
}

Range realRange(const Operation& operation, Range a, Range b, Range c) {
    if (a.isExact() && b.isExact() && c.isExact())
        return realAt(operation, realOf(a.low), realOf(b.low), realOf(c.low));
    const DataType type = operation.result;
    const Range ends = atCorners(operation, a, b, c);
    if (isWild(a) || isWild(b) || isWild(c) || isWild(ends))
        return anything(type);
    if (ends.low == nanKey)
        return operation.op == Op::Pow && !b.isExact() ? anything(type) : ends;
    if (operation.op == Op::Sin || operation.op == Op::Cos) {
        // A curve whose second derivative is at most 1 stays this near to its chord.
        const double bulge = std::min(std::pow(realOf(a.high) - realOf(a.low), 2) / 8, 2.0);
        return {keyOf(roundTo(type, realOf(ends.low) - bulge)), keyOf(roundTo(type, realOf(ends.high) + bulge))};
    }
    // Between its poles the tangent rises.
    if (operation.op == Op::Tan &&
        (realOf(a.high) - realOf(a.low) > 3 || std::tan(realOf(a.low)) > std::tan(realOf(a.high))))
        return anything(type);
    if (operation.op == Op::Mod && !atCorners({Op::FloorDiv, type, type, 2, Mode::Nominal}, a, b, c).isExact())
        return hull(b, eitherZero);
    return ends;
}

// Changes of type.

Range reinterpret(const Operation& operation, Range value) {
    const auto at = [&](Key key) {
        std::uint64_t bits = 0;
        store(operation.operand, &bits, key);
        return load(operation.result, &bits);
    };
    // A NaN's bits are not promised. Otherwise bits of one sign sort as their numbers do, or in reverse.
    const bool mayBeNan = isFloat(operation.operand) && value.high >= nanKey;
    if (operation.mode == Mode::Tolerant && mayBeNan)
        return anything(operation.result);
    const Range ends = hull(at(value.low), at(value.high));
    const auto hasOneSign = [](Range r) { return (r.low < 0) == (r.high < 0); };
    const bool mayBecomeNan = isFloat(operation.result) && ends.high >= nanKey;
    return value.isExact() || (hasOneSign(value) && hasOneSign(ends) && !mayBecomeNan) ? ends
                                                                                       : anything(operation.result);
}

Range roundRandomly(DataType type, Range value, Range bits) {
    const auto with = [&](Key random) {
        const auto at = [&](Key key) {
            return keyOf(roundRandomlyTo(type, realOf(key), wrapTo(DataType::I32, random)));
        };
        return Range{at(value.low), at(value.high)};
    };
    if (isWild(value))
        return anything(type);
    return bits.isExact() ? with(bits.low) : hull(with(0), with(-1));
}

} // namespace

Range anything(DataType type) {
    return isFloat(type) ? Range{keyOf(-infinity), nanKey} : Range{lowestIntegerOf(type), highestIntegerOf(type)};
}

Range convert(DataType to, DataType from, Range value) {
    if (to == from)
        return value;
    if (to == DataType::Bool)
        return compareRanges({Op::NotEqual, to, from, 2, Mode::Nominal}, value, {});
    if (isFloat(from) && isWild(value))
        return anything(to);
    const auto at = [&](Key key) {
        if (isFloat(from))
            return isFloat(to) ? keyOf(roundTo(to, realOf(key))) : truncateTo(to, realOf(key));
        return isFloat(to) ? keyOf(roundTo(to, key)) : wrapTo(to, key);
    };
    if (value.isExact())
        return exactly(at(value.low));
    const Range ends{at(value.low), at(value.high)};
    return isFloat(from) || isFloat(to) || ends == value ? ends : anything(to);
}

Range evaluate(const Operation& operation, Range a, Range b, Range c) {
    b = operation.arity > 1 ? b : Range{};
    c = operation.arity > 2 ? c : Range{};
    switch (operation.op) {
    case Op::Less:
    case Op::LessEqual:
    case Op::Equal:
    case Op::NotEqual: return compareRanges(operation, a, b);
    case Op::Select: return !a.isExact() ? hull(b, c) : a.low != 0 ? b : c;
    case Op::Cast: return convert(operation.result, operation.operand, a);
    case Op::Bitcast: return reinterpret(operation, a);
    case Op::RoundStochastic: return roundRandomly(operation.result, a, b);
    default: return isFloat(operation.result) ? realRange(operation, a, b, c) : integerRange(operation, a, b);
    }
}

Range load(DataType type, const void* element) {
    return exactly(isFloat(type) ? keyOf(loadReal(type, element)) : loadInteger(type, element));
}

void store(DataType type, void* element, Key value) {
    const std::uint64_t bits = isFloat(type) ? bitsOfFloat(type, realOf(value)) : value;
    std::memcpy(element, &bits, sizeOf(type));
}

} // namespace tileroll::reference
