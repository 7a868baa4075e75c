#include "reference/sums.hpp"

#include "reference/numbers.hpp"
#include "reference/total.hpp"

#include <cmath>

namespace tileroll::reference {
namespace {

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

Range operandOf(const Factor& factor, std::size_t element, DataType type, Mode mode) {
    const Range rounded = convert(factor.type, computeType(factor.type), factor.array.elements[element]);
    const bool isHalf = factor.type == DataType::F16;
    if (mode != Mode::Tolerant || (!isHalf && factor.type != DataType::BF16))
        return convert(type, factor.type, rounded);
    // The 16-bit matrix instructions of gfx90a flush subnormal operands, and so does the bf16 dot product of x86.
    const double normal = isHalf ? 0x1p-14 : 0x1p-126, low = realOf(rounded.low), high = realOf(rounded.high);
    Range range = convert(type, factor.type, low < normal && high > -normal ? hull(rounded, exactly(0)) : rounded);
    if (const double error = std::max(-low, high) * (isHalf ? 0x1p-10 : 0x1p-7);
        factor.roundsLoosely && std::isfinite(error))
        range = hull(range, {keyOf(low - error), keyOf(high + error)});
    return range;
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
            magnitudes.push_back(magnitudeIfFinite(centres.back()));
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
    std::vector<Total> totals(result.elements.size(), Total(kind, type, mode));
    forEachTerm(operand, result, [&](Range term, std::int64_t place) { totals[place].add(term); });
    std::ranges::transform(totals, result.elements.begin(), &Total::range);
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
