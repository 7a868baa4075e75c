#include "reference/numbers.hpp"

#include "reference/range.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

namespace tileroll::reference {
namespace {

constexpr double nan = std::numeric_limits<double>::quiet_NaN();

/// A float narrower than f32.
struct Format {
    int fractionBits;
    int bias;
    /// The bits of the largest finite value, of a NaN, and of the sign.
    std::uint64_t largest;
    std::uint64_t nan;
    std::uint64_t sign;
    bool hasInfinity;

    /// The "fnuz" formats spend that pattern on NaN.
    bool hasNegativeZero() const { return nan != sign; }
    bool saturates() const { return sign == 0x80; }
};

Format formatOf(DataType type) {
    switch (type) {
    case DataType::F16: return {10, 15, 0x7BFF, 0x7E00, 0x8000, true};
    case DataType::BF16: return {7, 127, 0x7F7F, 0x7FC0, 0x8000, true};
    case DataType::F8E4M3: return {3, 7, 0x7E, 0x7F, 0x80, false};
    case DataType::F8E5M2: return {2, 15, 0x7B, 0x7F, 0x80, true};
    case DataType::F8E4M3FNUZ: return {3, 8, 0x7F, 0x80, 0x80, false};
    default: return {2, 16, 0x7F, 0x80, 0x80, false};
    }
}

double powerOfTwo(int exponent) {
    return std::bit_cast<double>(static_cast<std::uint64_t>(exponent + 1023) << 52);
}

/// The exponent of the binade that holds `magnitude`, with subnormals in the lowest.
int exponentIn(const Format& format, double magnitude) {
    return std::max(static_cast<int>(std::bit_cast<std::uint64_t>(magnitude) >> 52) - 1023, 1 - format.bias);
}

double gapAt(const Format& format, double magnitude) {
    return powerOfTwo(exponentIn(format, magnitude) - format.fractionBits);
}

double finiteMagnitude(const Format& format, std::uint64_t bits) {
    const int field = static_cast<int>(bits >> format.fractionBits);
    const std::uint64_t one = std::uint64_t{1} << format.fractionBits;
    const std::uint64_t significand = bits % one + (field > 0 ? one : 0);
    return static_cast<double>(significand) * powerOfTwo(std::max(field, 1) - format.bias - format.fractionBits);
}

double withSignOf(const Format& format, double magnitude, double value) {
    return magnitude == 0 && !format.hasNegativeZero() ? 0.0 : std::copysign(magnitude, value);
}

std::uint64_t loadBits(DataType type, const void* element) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, element, sizeOf(type));
    return bits;
}

void storeBits(DataType type, void* element, std::uint64_t bits) {
    std::memcpy(element, &bits, sizeOf(type));
}

} // namespace

double largestOf(DataType type) {
    if (type == DataType::F64)
        return std::numeric_limits<double>::max();
    if (type == DataType::F32)
        return std::numeric_limits<float>::max();
    return finiteMagnitude(formatOf(type), formatOf(type).largest);
}

std::int64_t lowestIntegerOf(DataType type) {
    return type == DataType::Bool || type == DataType::U8 ? 0 : -highestIntegerOf(type) - 1;
}

std::int64_t highestIntegerOf(DataType type) {
    if (type == DataType::Bool || type == DataType::U8)
        return type == DataType::Bool ? 1 : 255;
    return std::numeric_limits<std::int64_t>::max() >> (64 - 8 * sizeOf(type));
}

double roundTo(DataType type, double value) {
    if (type == DataType::F64)
        return value;
    value = static_cast<float>(value);
    if (type == DataType::F32 || std::isnan(value))
        return value;
    const Format format = formatOf(type);
    const double largest = finiteMagnitude(format, format.largest);
    double magnitude = std::min(std::abs(value), 2 * largest);
    const double gap = gapAt(format, magnitude);
    magnitude = std::nearbyint(magnitude / gap) * gap;
    if (magnitude > largest)
        magnitude = format.saturates() ? largest : infinity;
    return withSignOf(format, magnitude, value);
}

double roundTo(DataType type, std::int64_t value) {
    return type == DataType::F64 ? static_cast<double>(value) : roundTo(type, double{static_cast<float>(value)});
}

double roundRandomlyTo(DataType type, double value, std::uint32_t randomBits) {
    if (!(std::abs(value) <= largestOf(type)))
        return roundTo(type, value);
    const Format format = formatOf(type);
    const double gap = gapAt(format, std::abs(value));
    const double steps = std::abs(value) / gap;
    const bool away = (randomBits >> 8) < std::floor((steps - std::floor(steps)) * 0x1p24);
    return withSignOf(format, (std::floor(steps) + (away ? 1 : 0)) * gap, value);
}

std::int64_t truncateTo(DataType type, double value) {
    if (type == DataType::Bool)
        return value != 0 ? 1 : 0;
    if (std::isnan(value))
        return 0;
    if (value <= static_cast<double>(lowestIntegerOf(type)))
        return lowestIntegerOf(type);
    if (value >= static_cast<double>(highestIntegerOf(type)))
        return highestIntegerOf(type);
    return static_cast<std::int64_t>(value);
}

std::int64_t wrapTo(DataType type, std::int64_t value) {
    switch (type) {
    case DataType::Bool: return value != 0 ? 1 : 0;
    case DataType::I8: return static_cast<std::int8_t>(value);
    case DataType::U8: return static_cast<std::uint8_t>(value);
    case DataType::I16: return static_cast<std::int16_t>(value);
    case DataType::I32: return static_cast<std::int32_t>(value);
    default: return value;
    }
}

double floatFromBits(DataType type, std::uint64_t bits) {
    if (type == DataType::F64)
        return std::bit_cast<double>(bits);
    if (type == DataType::F32)
        return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
    const Format format = formatOf(type);
    const std::uint64_t magnitude = bits % format.sign;
    const double sign = (bits & format.sign) != 0 ? -1 : 1;
    if (magnitude == format.largest + 1 && format.hasInfinity)
        return sign * infinity;
    if (magnitude > format.largest || (magnitude == 0 && sign < 0 && !format.hasNegativeZero()))
        return nan;
    return sign * finiteMagnitude(format, magnitude);
}

std::uint64_t bitsOfFloat(DataType type, double value) {
    if (type == DataType::F64)
        return std::bit_cast<std::uint64_t>(value);
    if (type == DataType::F32)
        return std::bit_cast<std::uint32_t>(static_cast<float>(value));
    const Format format = formatOf(type);
    if (std::isnan(value))
        return format.nan;
    const std::uint64_t sign = std::signbit(value) ? format.sign : 0;
    if (std::isinf(value))
        return sign | (format.largest + 1);
    // The significand's leading one carries into the exponent's field, and a subnormal has none.
    const double magnitude = std::abs(value);
    const auto binade = static_cast<std::uint64_t>(exponentIn(format, magnitude) + format.bias - 1);
    return sign | ((binade << format.fractionBits) + static_cast<std::uint64_t>(magnitude / gapAt(format, magnitude)));
}

double loadReal(DataType type, const void* element) {
    return isFloat(type) ? floatFromBits(type, loadBits(type, element))
                         : static_cast<double>(loadInteger(type, element));
}

std::int64_t loadInteger(DataType type, const void* element) {
    if (isFloat(type))
        return truncateTo(DataType::I64, loadReal(type, element));
    return wrapTo(type, static_cast<std::int64_t>(loadBits(type, element)));
}

void storeReal(DataType type, void* element, double value) {
    storeBits(type, element, isFloat(type) ? bitsOfFloat(type, roundTo(type, value)) : truncateTo(type, value));
}

void storeInteger(DataType type, void* element, std::int64_t value) {
    storeBits(type, element, isFloat(type) ? bitsOfFloat(type, roundTo(type, value)) : wrapTo(type, value));
}

} // namespace tileroll::reference
