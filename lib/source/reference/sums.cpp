#include "reference/sums.hpp"

#include "reference/numbers.hpp"

#include <cmath>

namespace tileroll::reference {
namespace {

struct Sum {
    /// Of the terms' bounds.
    long double low = 0;
    long double high = 0;
    /// Of their finite magnitudes, which no partial sum exceeds in any order. Infinite if a term is wild.
    double magnitude = 0;
    /// Whole numbers add up exactly while they fit the significand.
    bool isWhole = true;
    /// No error makes a sum of squares negative, and so its root NaN.
    bool mayBeNegative = false;
};

bool isWhole(Range term) {
    return term.isExact() && realOf(term.low) == std::trunc(realOf(term.low));
}

double finiteMagnitude(double value) {
    return std::isfinite(value) ? std::abs(value) : 0;
}

/// Rounding errors add up as a random walk does, and a kernel must cut a long sum into short ones. The worst case,
/// a rounding of the whole magnitude per term, would soon let a sum that lacks terms pass.
double roundingsAllowed(std::int64_t terms) {
    const auto count = static_cast<double>(terms);
    return std::min({2 * count, 8 * std::sqrt(count), 512.0});
}

Range rangeOf(const Sum& sum, std::int64_t terms, DataType type, Mode mode) {
    const auto rounded = [&](long double value) { return keyOf(roundTo(type, static_cast<double>(value))); };
    if (mode == Mode::Nominal || terms == 0)
        return exactly(rounded(sum.low));
    const double unit = type == DataType::F32 ? 0x1p-24 : 0x1p-53;
    const double smallest = type == DataType::F32 ? 0x1p-149 : 0x1p-1074;
    const bool isExact = sum.isWhole && sum.magnitude * unit <= 1;
    const double error = isExact ? 0 : roundingsAllowed(terms) * (unit * sum.magnitude + smallest);
    if (!(sum.magnitude + error < largestOf(type)) || std::isnan(sum.low) != std::isnan(sum.high))
        return anything(type);
    Range range{rounded(sum.low - error), rounded(sum.high + error)};
    if (!sum.mayBeNegative)
        range.low = std::max<Key>(range.low, 0);
    // The sign of a zero depends on whether the sum starts from +0.
    return range == exactly(0) ? Range{keyOf(-0.0), 0} : range;
}

/// Calls `visit(element of the operand, place in the result)`.
template <class Visit>
void forEachTerm(const Array& operand, const Array& result, Visit visit) {
    Shape strides = result.strides();
    for (std::size_t axis = 0; axis < strides.size(); ++axis)
        strides[axis] *= result.shape[axis] == 1 ? 0 : 1;
    Odometer place(operand.shape, strides);
    for (const Range term : operand.elements) {
        visit(term, place.offset());
        place.advance();
    }
}

void sumFloats(DataType type, const Array& operand, const Array& result, Mode mode) {
    std::vector<Sum> sums(result.elements.size());
    forEachTerm(operand, result, [&](Range term, std::int64_t place) {
        Sum& sum = sums[place];
        const double low = realOf(term.low);
        const double high = realOf(term.high);
        sum.low += low;
        sum.high += high;
        sum.magnitude += isWild(term) ? infinity : std::max(finiteMagnitude(low), finiteMagnitude(high));
        sum.isWhole = sum.isWhole && isWhole(term);
        sum.mayBeNegative = sum.mayBeNegative || term.low < 0;
    });
    for (std::size_t i = 0; i < sums.size(); ++i)
        result.elements[i] =
            rangeOf(sums[i], static_cast<std::int64_t>(operand.elements.size() / sums.size()), type, mode);
}

Key identityOf(ReduceKind kind, DataType type) {
    if (kind == ReduceKind::Sum)
        return 0;
    if (isFloat(type))
        return keyOf(kind == ReduceKind::Max ? -infinity : infinity);
    return kind == ReduceKind::Max ? lowestIntegerOf(type) : highestIntegerOf(type);
}

Range operandOf(const Factor& factor, std::size_t element, DataType type, Mode mode) {
    const Range rounded = convert(factor.type, computeType(factor.type), factor.array.elements[element]);
    // The 16-bit matrix instructions of gfx90a flush subnormal operands.
    const bool mayFlush = mode == Mode::Tolerant && factor.type == DataType::F16 && realOf(rounded.low) < 0x1p-14 &&
                          realOf(rounded.high) > -0x1p-14;
    return convert(type, factor.type, mayFlush ? hull(rounded, exactly(0)) : rounded);
}

/// A float operand as centres and radii, whose products need no cases for signs.
struct Balls {
    std::vector<double> centres;
    std::vector<double> magnitudes;
    std::vector<double> radii;
    bool isExact = true;
    bool isWhole = true;

    Balls(const Factor& factor, DataType type, Mode mode) {
        for (std::size_t i = 0; i < factor.array.elements.size(); ++i) {
            const Range range = operandOf(factor, i, type, mode);
            radii.push_back(range.isExact() ? 0 : (realOf(range.high) - realOf(range.low)) / 2);
            centres.push_back(realOf(range.low) + radii.back());
            magnitudes.push_back(finiteMagnitude(centres.back()));
            isExact = isExact && range.isExact();
            isWhole = isWhole && reference::isWhole(range);
        }
    }
};

struct Extents {
    std::size_t rows;
    std::size_t columns;
    std::size_t depth;

    /// Where row `k` of the right operand starts, for a row of the result counted through all batches.
    std::size_t rightRow(std::size_t row, std::size_t k) const { return (row / rows * depth + k) * columns; }
};

void multiplyFloats(const Balls& a, const Balls& b, Extents extents, DataType type, const Array& result, Mode mode) {
    const auto addScaled = [](std::vector<double>& sums, double scale, const double* terms) {
        for (std::size_t j = 0; j < sums.size(); ++j)
            sums[j] += scale * terms[j];
    };
    const bool isExact = a.isExact && b.isExact;
    for (std::size_t row = 0; row * extents.columns < result.elements.size(); ++row) {
        std::vector<double> centres(extents.columns);
        std::vector<double> magnitudes(extents.columns);
        std::vector<double> radii(extents.columns);
        for (std::size_t k = 0; k < extents.depth; ++k) {
            const std::size_t left = row * extents.depth + k;
            const std::size_t right = extents.rightRow(row, k);
            addScaled(centres, a.centres[left], &b.centres[right]);
            addScaled(magnitudes, a.magnitudes[left], &b.magnitudes[right]);
            if (a.radii[left] != 0)
                addScaled(radii, a.radii[left], &b.magnitudes[right]);
            if (!b.isExact)
                addScaled(radii, a.magnitudes[left] + a.radii[left], &b.radii[right]);
        }
        for (std::size_t j = 0; j < extents.columns; ++j) {
            const bool isUnknown = !isExact && !std::isfinite(centres[j]);
            const Sum sum{centres[j] - radii[j], centres[j] + radii[j], isUnknown ? infinity : magnitudes[j] + radii[j],
                          a.isWhole && b.isWhole, true};
            result.elements[row * extents.columns + j] =
                rangeOf(sum, static_cast<std::int64_t>(extents.depth), type, mode);
        }
    }
}

void multiplyIntegers(const Factor& left, const Factor& right, Extents extents, DataType type, const Array& result) {
    const auto addProduct = [&](Range sum, Range a, Range b) {
        if (sum.isExact() && a.isExact() && b.isExact())
            return exactly(wrapTo(type, static_cast<Key>(static_cast<std::uint64_t>(a.low) * b.low + sum.low)));
        const Range product = evaluate({Op::Mul, type, type, 2, Mode::Tolerant}, a, b, {});
        return evaluate({Op::Add, type, type, 2, Mode::Tolerant}, sum, product, {});
    };
    std::ranges::fill(result.elements, exactly(0));
    for (std::size_t row = 0; row * extents.columns < result.elements.size(); ++row) {
        const std::span<Range> sums = result.elements.subspan(row * extents.columns, extents.columns);
        for (std::size_t k = 0; k < extents.depth; ++k) {
            const Range a = left.array.elements[row * extents.depth + k];
            const std::span<Range> b = right.array.elements.subspan(extents.rightRow(row, k));
            for (std::size_t j = 0; j < sums.size(); ++j)
                sums[j] = addProduct(sums[j], a, b[j]);
        }
    }
}

} // namespace

void reduce(ReduceKind kind, DataType type, const Array& operand, const Array& result, Mode mode) {
    const DataType wide = computeType(type);
    if (kind == ReduceKind::Sum && isFloat(type)) {
        sumFloats(wide, operand, result, mode);
        return;
    }
    const Op op = kind == ReduceKind::Sum ? Op::Add : kind == ReduceKind::Max ? Op::Max : Op::Min;
    std::ranges::fill(result.elements, exactly(identityOf(kind, type)));
    forEachTerm(operand, result, [&](Range term, std::int64_t place) {
        result.elements[place] = evaluate({op, wide, wide, 2, mode}, result.elements[place], term, {});
    });
}

void multiply(const Factor& left, const Factor& right, DataType type, const Array& result, Mode mode) {
    const auto size = [](const Shape& shape, int fromEnd) { return static_cast<std::size_t>(shape.end()[-fromEnd]); };
    const Extents extents{size(result.shape, 2), size(result.shape, 1), size(left.array.shape, 1)};
    const DataType wide = computeType(type);
    if (isFloat(type))
        multiplyFloats({left, wide, mode}, {right, wide, mode}, extents, wide, result, mode);
    else
        multiplyIntegers(left, right, extents, wide, result);
}

} // namespace tileroll::reference
