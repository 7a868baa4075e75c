// Scalars act as Python's numbers: a `float` is an F64 expression, an `int` an Index and a `bool` a Bool.
#pragma once

#include "expression/numbers.hpp"

#include <tileroll/arguments.hpp>

namespace tileroll::ir {

/// An estimate of a polynomial's size, by which to keep a short text from multiplying out to an enormous one.
struct Bulk {
    double terms = 1;
    double degree = 0;
    /// The sum of the coefficients' magnitudes, at least 1.
    double coefficient = 1;

    Bulk operator*(const Bulk& b) const { return {terms * b.terms, degree + b.degree, coefficient * b.coefficient}; }
    Bulk operator+(const Bulk& b) const;
};
Bulk bulkOf(const Expr& index);

/// Python's `op` on two `int`s, wrapping at 64 bits: Add, Sub, Mul, FloorDiv, Mod, Min, Max, Pow or a comparison. The
/// result stays a polynomial, which can serve in proofs about sizes, as long as it is small.
Expr integerArithmetic(Op op, const Expr& a, const Expr& b);

/// The value of a constant of any type.
std::optional<double> constantValue(const Expr& scalar);

/// `value` as the type of the variable `symbol`. Throws Error if that would change it, or if it is below its bound.
Number toNumber(const Expr& symbol, const Scalar& value);

} // namespace tileroll::ir
