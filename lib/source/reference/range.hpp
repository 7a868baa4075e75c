// The values that a right kernel may compute for one element.
//
// The language lets `a * b + c` fuse, functions be 4 ulp out and sums take any order. No fixed tolerance fits what
// follows: a cancellation magnifies such an error without limit, and a floor or a cast turns it into a whole step.
// So the reference carries bounds through the program, and widens them only where the language allows an error:
//
//     x             [2.5, 2.5]                 moves, integers and correctly rounded operations stay exact
//     log(exp(x))   [2.4999981, 2.5000019]
//     round(that)   [2, 3]                     either is right here; for x = 2.4 only 2 is
//
// A bound is a Key, an integer that sorts as the number does, so that ranges of all types are compared and joined
// alike. Floats sort as  -inf < -0 < +0 < inf < NaN.  Zero is the key 0 in every type.
#pragma once

#include <tileroll/unstable/expression.hpp>

#include <algorithm>
#include <bit>
#include <limits>

namespace tileroll::reference {

using Key = std::int64_t;
constexpr Key highestKey = std::numeric_limits<Key>::max();
constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr Key nanKey = 0x7FF8000000000000;

inline Key keyOf(double value) {
    const Key bits = std::bit_cast<Key>(value);
    return __builtin_isnan(value) ? nanKey : bits < 0 ? bits ^ highestKey : bits;
}

inline double realOf(Key key) {
    return std::bit_cast<double>(key < 0 ? key ^ highestKey : key);
}

struct Range {
    Key low = 0;
    Key high = 0;

    bool isExact() const { return low == high; }
    bool contains(Key key) const { return low <= key && key <= high; }
    bool operator==(const Range&) const = default;
};

inline Range exactly(Key key) {
    return {key, key};
}

inline Range hull(Range a, Range b) {
    return {std::min(a.low, b.low), std::max(a.high, b.high)};
}

/// For a float: it could be NaN, and could be a number. Whatever is computed from it can be anything.
inline bool isWild(Range range) {
    return range.high >= nanKey && !range.isExact();
}

/// Every value of the type.
Range anything(DataType type);

/// `Nominal` allows no error, so every range is one value: the correctly rounded one, or the C library's.
enum class Mode : std::uint8_t { Nominal, Tolerant };

/// One operation on machine values. An Index counts as I64.
struct Operation {
    Op op;
    DataType result;
    /// The type of the first operand.
    DataType operand;
    int arity;
    Mode mode;
};

/// What `operation` may give for operands within these ranges. Those past its arity are ignored.
Range evaluate(const Operation& operation, Range a, Range b, Range c);
Range convert(DataType to, DataType from, Range value);

Range load(DataType type, const void* element);
void store(DataType type, void* element, Key value);

} // namespace tileroll::reference
