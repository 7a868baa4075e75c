#include "reference/order.hpp"

#include "reference/numbers.hpp"
#include "reference/total.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tileroll::reference {
namespace {

/// The elements of an array along an axis.
struct Line {
    Range* first;
    std::int64_t stride;
    std::int64_t length;

    Range& operator[](std::int64_t position) const { return first[position * stride]; }
};

/// `number` counts the lines in row-major order.
Line lineOf(const Array& array, int axis, std::int64_t number) {
    const std::int64_t length = array.shape[axis];
    const std::int64_t stride =
        std::accumulate(array.shape.begin() + axis + 1, array.shape.end(), std::int64_t{1}, std::multiplies<>());
    return {array.elements.data() + (length == 0 ? 0 : number / stride * stride * length + number % stride), stride,
            length};
}

std::int64_t countLines(const Array& array, int axis) {
    return array.elements.empty() ? 0 : std::ssize(array.elements) / array.shape[axis];
}

Range around(long double centre, long double error, DataType type, Mode mode) {
    const auto rounded = [&](long double value) { return keyOf(roundTo(type, static_cast<double>(value))); };
    if (mode == Mode::Nominal)
        return exactly(rounded(centre));
    if (!(std::abs(centre) + error < largestOf(type)))
        return anything(type);
    return {rounded(centre - error), rounded(centre + error)};
}

void scanPlaces(bool greatest, DataType type, Line values, Line result) {
    Total best(greatest ? ReduceKind::Max : ReduceKind::Min, type, Mode::Tolerant);
    const Operation isNoLess{Op::LessEqual, DataType::Bool, computeType(type), 2, Mode::Tolerant};
    for (std::int64_t i = 0; i < result.length; ++i) {
        const Range x = values[i];
        Range takes = greatest ? evaluate(isNoLess, best.range(), x, {}) : evaluate(isNoLess, x, best.range(), {});
        if (i == 0 || (isFloat(type) && x.low == nanKey))
            takes = exactly(1);
        result[i] = takes.low == 1 ? exactly(i) : takes.high == 0 ? result[i - 1] : hull(result[i - 1], exactly(i));
        best.add(x);
    }
}

/// In any grouping, an addend goes through no more roundings than twice the steps that follow it.
void scanLinear(DataType type, Line factors, Line addends, Line result, Mode mode) {
    const auto ballOf = [](Range r) {
        const double radius = r.isExact() ? 0 : (realOf(r.high) - realOf(r.low)) / 2;
        return std::pair(realOf(r.low) + radius, radius);
    };
    long double state = 0, magnitude = 0, error = 0, largest = 0;
    for (std::int64_t i = 0; i < result.length; ++i) {
        const auto [a, aRadius] = ballOf(factors[i]);
        const auto [b, bRadius] = ballOf(addends[i]);
        error = (std::abs(a) + aRadius) * error + aRadius * magnitude + bRadius;
        magnitude = std::abs(a) * magnitude + std::abs(b);
        largest = std::max(largest, magnitude);
        error += 3 * unitOf(type) * magnitude + smallestOf(type) * (1 + largest);
        state = (state == 0 && !std::isnan(a) ? 0 : a * state) + b;
        result[i] = around(state, error, type, mode);
    }
}

/// The sum of exp(x - top), where `top` is the greatest so far.
void scanExpSum(DataType type, Line values, Line result, Mode mode) {
    long double sum = 0;
    double top = -infinity, width = 0;
    for (std::int64_t i = 0; i < result.length; ++i) {
        const double x = realOf(values[i].high);
        width = std::max(width, isWild(values[i]) ? infinity : values[i].isExact() ? 0 : x - realOf(values[i].low));
        const long double factor = x == top ? 1 : std::exp(-std::abs(static_cast<long double>(x) - top));
        sum = x > top ? sum * factor + 1 : sum + factor;
        top = std::max(top, x);
        constexpr double roundingsOfFunctions = 64;
        const double relative = (roundingsOfFunctions + roundingsAllowed(i + 1)) * unitOf(type) + std::expm1(2 * width);
        result[i] = std::isnan(sum) && width == 0 ? exactly(nanKey) : around(sum, sum * relative, type, mode);
        if (!isWild(result[i]) && !std::isnan(sum))
            result[i].low = std::max(result[i].low, keyOf(0.5));
    }
}

void sortLine(Line keys, Line result) {
    std::vector<std::int64_t> order(keys.length);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](std::int64_t i) { return keys[i].low; });
    // Keys that overlap and are not all exact may come in any order.
    for (std::int64_t first = 0, end = 0; first < result.length; first = end) {
        Range places = exactly(order[first]);
        bool isExact = true;
        for (Key reach = keys[order[first]].high; end < keys.length && keys[order[end]].low <= reach; ++end) {
            reach = std::max(reach, keys[order[end]].high);
            places = hull(places, exactly(order[end]));
            isExact = isExact && keys[order[end]].isExact();
        }
        for (std::int64_t i = first; i < std::min(end, result.length); ++i)
            result[i] = isExact ? exactly(order[i]) : places;
    }
}

} // namespace

void scan(const ir::Scan& scanning, DataType type, const std::vector<Array>& terms, const Array& result, Mode mode) {
    const ReduceKind kind = scanning.kind;
    for (std::int64_t number = 0; number < countLines(result, scanning.axis); ++number) {
        const Line first = lineOf(terms.front(), scanning.axis, number), out = lineOf(result, scanning.axis, number);
        if (scanning.part == 0) {
            Total total(kind == ReduceKind::LogSumExp ? ReduceKind::Max : kind, type, mode);
            for (std::int64_t i = 0; i < out.length; ++i) {
                total.add(first[i]);
                out[i] = total.range();
            }
        } else if (kind == ReduceKind::Linear) {
            scanLinear(computeType(type), first, lineOf(terms.back(), scanning.axis, number), out, mode);
        } else if (kind == ReduceKind::LogSumExp) {
            scanExpSum(computeType(type), first, out, mode);
        } else {
            scanPlaces(kind == ReduceKind::LastMax, type, first, out);
        }
    }
}

void sort(int axis, const Array& keys, const Array& result) {
    for (std::int64_t number = 0; number < countLines(result, axis); ++number)
        sortLine(lineOf(keys, axis, number), lineOf(result, axis, number));
}

void search(bool right, const Array& sorted, const Array& sought, const Array& result) {
    const std::int64_t length = sorted.shape.back();
    const std::int64_t perRow = sorted.shape.size() == 1 ? std::ssize(result.elements) : result.shape.back();
    for (std::int64_t first = 0; first < std::ssize(result.elements); first += perRow) {
        // Bounds that rise whatever the row holds. Where it is not sorted, they leave room for any bisection.
        std::vector<Key> highs(length), lows(length);
        const std::span<Range> row = sorted.elements.subspan(first / perRow * length, length);
        for (std::int64_t i = 0, back = length - 1; i < length; ++i, --back) {
            highs[i] = std::max(row[i].high, i == 0 ? row[i].high : highs[i - 1]);
            lows[back] = std::min(row[back].low, i == 0 ? row[back].low : lows[back + 1]);
        }
        const auto countIn = [&](const std::vector<Key>& keys, Key key) {
            return (right ? std::ranges::upper_bound(keys, key) : std::ranges::lower_bound(keys, key)) - keys.begin();
        };
        for (std::int64_t i = first; i < first + perRow; ++i)
            result.elements[i] = {countIn(highs, sought.elements[i].low), countIn(lows, sought.elements[i].high)};
    }
}

} // namespace tileroll::reference
