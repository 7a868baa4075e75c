#include "tuning/agreement.hpp"

#include "io/tensor.hpp"
#include "reference/numbers.hpp"

#include <cmath>
#include <cstring>

namespace tileroll {
namespace {

double realAt(const TensorView& tensor, std::int64_t offset) {
    return reference::loadReal(tensor.type, elementAt(tensor, offset));
}

/// A sum that cancels to nearly zero keeps the error of its terms, whose size its neighbours suggest. The mean is
/// geometric, so that a few huge elements excuse nothing.
double typicalMagnitude(const TensorView& tensor) {
    double exponents = 0;
    double counted = 0;
    for (std::int64_t i = 0, count = elementCount(tensor); i < count; ++i) {
        if (const double value = realAt(tensor, i); std::isnormal(value)) {
            exponents += std::ilogb(value);
            ++counted;
        }
    }
    return counted > 0 ? std::exp2(exponents / counted) : 0;
}

/// Rounding to a narrow float turns the least difference into a whole step.
bool areOneStepApart(const TensorView& a, const TensorView& b, std::int64_t offset) {
    int first = 0;
    int second = 0;
    std::memcpy(&first, elementAt(a, offset), sizeOf(a.type));
    std::memcpy(&second, elementAt(b, offset), sizeOf(a.type));
    return std::abs(first - second) == 1;
}

} // namespace

bool agreeButForRounding(const TensorView& result, const TensorView& trusted) {
    const std::int64_t count = elementCount(trusted);
    if (count == 0 || std::memcmp(result.data, trusted.data, byteCount(trusted)) == 0)
        return true;
    if (!isFloat(trusted.type))
        return false;
    // 256 ulp of the type that sums are taken in.
    const double tolerance = trusted.type == DataType::F64 ? 0x1p-44 : 0x1p-15;
    const double typical = typicalMagnitude(trusted);
    const bool isNarrow = sizeOf(trusted.type) < 4;
    for (std::int64_t i = 0; i < count; ++i) {
        const double got = realAt(result, i);
        const double wanted = realAt(trusted, i);
        if (got == wanted || (std::isnan(got) && std::isnan(wanted)))
            continue;
        if (!std::isfinite(got) || !std::isfinite(wanted))
            return false;
        if (std::abs(got - wanted) > tolerance * (std::abs(wanted) + typical) &&
            !(isNarrow && areOneStepApart(result, trusted, i)))
            return false;
    }
    return true;
}

} // namespace tileroll
