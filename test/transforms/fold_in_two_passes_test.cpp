#include "support/stages.hpp"

#include <catch2/catch.hpp>

using namespace tileroll;
using namespace tileroll::test;

TEST_CASE("fold_in_two_passes reads each chunk twice, and then the next") {
    const std::string compute = GENERATE("y = logsumexp(x, 0)", "y = x.argmin(0)");
    const Stages stages({"x: f32[65539]", compute, ""}, cpu(), {{"vector", "16"}, {"tile", "40000"}});
    const Integers offsets = offsetsOf(stages.after("fold_in_two_passes").loads("x"));
    REQUIRE(offsets.size() == 2 * 65539);
    const auto second = std::find(offsets.begin() + 1, offsets.end(), offsets.front());
    CHECK(second - offsets.begin() < 65539);
    CHECK(std::equal(offsets.begin(), second, second));
}

TEST_CASE("without fold_in_two_passes the steps of the tuple give the same") {
    Case c = Sketch{"x: f32[N]", GENERATE("y = logsumexp(x, 0)", "y = x.argmax(0)"), "N: 65539"}.toCase();
    c.schedule("skip", "[fold_in_two_passes]").check(cpu());
}

TEST_CASE("fold_in_two_passes leaves a GPU to read once") {
    CHECK_FALSE(Stages({"x: f32[65539]", "y = logsumexp(x, 0)", ""}, gpu()).outcome("fold_in_two_passes").applies);
}
