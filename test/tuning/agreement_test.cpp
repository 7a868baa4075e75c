#include "tuning/agreement.hpp"

#include "support/tensors.hpp"

#include <catch2/catch.hpp>

#include <cmath>

using namespace tileroll;
using namespace tileroll::test;
using enum DataType;

namespace {

bool agree(DataType type, const Values& result, const Values& trusted) {
    return agreeButForRounding(tensorOf(type, {std::ssize(result)}, result),
                               tensorOf(type, {std::ssize(trusted)}, trusted));
}

} // namespace

TEST_CASE("results agree within rounding, also where a sum cancels") {
    CHECK(agree(F32, {100.001, 1e-4, 100, 100, 100, NAN, INFINITY}, {100, 0, 100, 100, 100, NAN, INFINITY}));
    CHECK(agree(BF16, {1 + 0x1p-7}, {1}));
    CHECK(agree(I32, {7}, {7}));
    CHECK(agree(F32, {}, {}));
}

TEST_CASE("results do not agree if one element is off, unwritten or hidden behind a huge one") {
    CHECK_FALSE(agree(F32, {100.01, 100}, {100, 100}));
    CHECK_FALSE(agree(F64, {100.001}, {100}));
    CHECK_FALSE(agree(BF16, {1 + 0x1p-6}, {1}));
    CHECK_FALSE(agree(I32, {1000001}, {1000000}));
    CHECK_FALSE(agree(F32, {NAN}, {1}));
    CHECK_FALSE(agree(F32, {1}, {INFINITY}));
    CHECK_FALSE(agree(F32, {1e9, 1, 1, 1.5}, {1e9, 1, 1, 1}));
}
