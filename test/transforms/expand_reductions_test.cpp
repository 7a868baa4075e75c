#include "support/stages.hpp"

#include <catch2/catch.hpp>

#include <algorithm>
#include <cmath>
#include <limits>

using namespace tileroll;
using namespace tileroll::test;

TEST_CASE("expand_reductions keeps each kind of result in registers, over a tail too") {
    const std::string kind = GENERATE("sum", "amax", "amin");
    const Stages stages({"x: f32[M, N]", "y = x." + kind + "(1)", "M: 2, N: 37"}, cpu(), {{"tile", "64"}});
    CHECK(stages.graphAfter("expand_reductions").control.all<op::Fold>().empty());
    const Record after = stages.after("expand_reductions");
    CHECK(coverOnce(after.loads("x"), {2 * 37}));
    // More accumulators than lanes, so that consecutive additions do not wait for each other.
    CHECK(std::ranges::any_of(after.touches, [](const Touch& touch) {
        return touch.memory == Storage::Kind::Register && touch.offset >= 4;
    }));
}

TEST_CASE("the largest magnitude is right among zeros, infinities and NaNs of either sign") {
    const double infinity = std::numeric_limits<double>::infinity();
    const double special = GENERATE_COPY(-0.0, 1e-40, -infinity, std::nan(""), -std::nan(""));
    Values values(70, -0.0);
    values[GENERATE(0, 37, 69)] = special;
    Case c = Sketch{"x: f32[n]", "y = amax(abs(x))", "n: 70"}.toCase();
    c.input("x", tensorOf(DataType::F32, {70}, values));
    for (const Target& target : hostTargets()) {
        const double largest = c.run(target).values("y").front();
        if (std::isnan(special))
            CHECK(std::isnan(largest));
        else
            CHECK((largest == float(std::abs(special)) && !std::signbit(largest)));
    }
}
