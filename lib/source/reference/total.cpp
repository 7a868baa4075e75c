#include "reference/total.hpp"

#include "reference/numbers.hpp"

#include <algorithm>
#include <cmath>

namespace tileroll::reference {

bool isWhole(Range term) {
    return term.isExact() && realOf(term.low) == std::trunc(realOf(term.low));
}

double magnitudeIfFinite(double value) {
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
    const double unit = unitOf(type);
    const double smallest = smallestOf(type);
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

Total::Total(ReduceKind kind, DataType type, Mode mode) : kind_(kind), type_(computeType(type)), mode_(mode) {
    if (kind == ReduceKind::Prod) {
        exact_ = exactly(1);
        sum_.low = sum_.high = 1;
    } else if (kind != ReduceKind::Sum && isFloat(type)) {
        exact_ = exactly(keyOf(kind == ReduceKind::Max ? -infinity : infinity));
    } else if (kind != ReduceKind::Sum) {
        exact_ = exactly(kind == ReduceKind::Max ? lowestIntegerOf(type) : highestIntegerOf(type));
    }
}

void Total::add(Range term) {
    ++terms_;
    if (isFloat(type_) && kind_ == ReduceKind::Prod) {
        multiplyBy(term);
    } else if (isFloat(type_) && kind_ == ReduceKind::Sum) {
        const double low = realOf(term.low), high = realOf(term.high);
        sum_.low += low;
        sum_.high += high;
        sum_.magnitude += isWild(term) ? infinity : std::max(magnitudeIfFinite(low), magnitudeIfFinite(high));
        sum_.isWhole = sum_.isWhole && isWhole(term);
        sum_.mayBeNegative = sum_.mayBeNegative || term.low < 0;
    } else {
        exact_ = evaluate({operationOf(kind_), type_, type_, 2, mode_}, exact_, term, {});
    }
}

void Total::multiplyBy(Range term) {
    const long double low = realOf(term.low), high = realOf(term.high);
    const long double greatest = std::max(std::abs(low), std::abs(high));
    sum_.low *= term.isExact() ? low : (low + high) / 2;
    sum_.high *= greatest;
    growth_ *= isWild(term) ? infinity : greatest > 1 ? greatest : 1;
}

Range Total::rangeOfProduct() const {
    const auto rounded = [&](long double value) { return keyOf(roundTo(type_, static_cast<double>(value))); };
    if (mode_ == Mode::Nominal)
        return exactly(rounded(sum_.low));
    if (!(growth_ < largestOf(type_) / 2))
        return anything(type_);
    if (std::isnan(sum_.low))
        return exactly(nanKey);
    const auto count = static_cast<long double>(terms_);
    const long double error =
        sum_.high - std::abs(sum_.low) + count * (unitOf(type_) * sum_.high + smallestOf(type_) * growth_);
    return {rounded(sum_.low - error), rounded(sum_.low + error)};
}

Range Total::range() const {
    if (!isFloat(type_) || kind_ == ReduceKind::Max || kind_ == ReduceKind::Min)
        return exact_;
    return kind_ == ReduceKind::Prod ? rangeOfProduct() : rangeOf(sum_, terms_, type_, mode_);
}

} // namespace tileroll::reference
