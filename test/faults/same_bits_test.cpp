// A value has the same bits in every launch, pass and path that computes it.
#include "support/stages.hpp"

#include <catch2/catch.hpp>
#include <fmt/format.h>

#include <cfloat>

namespace tileroll::test {

TEST_CASE("a scaled softmax is exact at its maximum, whatever the row's length") {
    const std::int64_t length = GENERATE(2, 100, 70'000);
    const bool isLengthFixed = length == 2;
    CAPTURE(length);
    Values x(std::size_t(length), 0);
    x[0] = 1e11;
    x.resize(2 * x.size(), -FLT_MAX);
    Case c(fmt::format("inputs:\n  x: f32[M, {}]\ncompute: |\n  y = softmax(x * 0.3, 1)\n"
                       "  total = logsumexp(x * 0.3, 1)\noutputs: [y, total]\n",
                       isLengthFixed ? "2" : "N"));
    c.input("x", tensorOf(DataType::F32, {2, length}, x));
    for (const Target& target : hostTargets()) {
        const Outcome outcome = c.run(target);
        const Values y = outcome.values("y");
        CHECK(y[0] == 1);
        CHECK(y[1] == 0);
        CHECK(y.back() == Approx(1.0 / double(length)));
        CHECK(outcome.values("total") == Values{1e11F * 0.3F, -FLT_MAX * 0.3F});
    }
}

TEST_CASE("a value equals its own maximum in another launch") {
    const std::string value = GENERATE("x * 0.3 + x.amax(1, keepdim=True)", "x * 0.3 + x.sum(1, keepdim=True)",
                                       "x @ x.T @ x * 0.3 + x", "x * x - x.mean(0) * 0.7");
    CAPTURE(value);
    const Case c = Sketch{"x: f32[M, N]", "v = " + value + "; y = (v == v.amax(0)).any(0)", "M: 19, N: 70"}.toCase();
    for (const Target& target : hostTargets())
        CHECK(c.run(target).integers("y") == Integers(70, 1));
}

} // namespace tileroll::test
