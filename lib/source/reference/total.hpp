// What a right kernel may get by combining terms in any order.
#pragma once

#include "reference/range.hpp"

#include <tileroll/unstable/fold.hpp>

namespace tileroll::reference {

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

/// The relative error of a rounding to F32 or F64, and its least positive number.
inline double unitOf(DataType type) {
    return type == DataType::F32 ? 0x1p-24 : 0x1p-53;
}
inline double smallestOf(DataType type) {
    return type == DataType::F32 ? 0x1p-149 : 0x1p-1074;
}

bool isWhole(Range term);
double magnitudeIfFinite(double value);
/// How many roundings of its whole magnitude a sum may be out by.
double roundingsAllowed(std::int64_t terms);
Range rangeOf(const Sum& sum, std::int64_t terms, DataType type, Mode mode);

/// A sum, a product, a maximum or a minimum, term by term.
class Total {
public:
    /// `type` is the value's own.
    Total(ReduceKind kind, DataType type, Mode mode);

    void add(Range term);
    /// Of the terms so far, in any order.
    Range range() const;

private:
    void multiplyBy(Range term);
    Range rangeOfProduct() const;

    ReduceKind kind_;
    DataType type_;
    Mode mode_;
    std::int64_t terms_ = 0;
    /// Where no order changes the result.
    Range exact_;
    /// For a float product, `low` is that of the terms' centres, and `high` that of their greatest magnitudes.
    Sum sum_;
    /// The product of the magnitudes above 1, which no partial product exceeds.
    long double growth_ = 1;
};

} // namespace tileroll::reference
