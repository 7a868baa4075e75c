#include "support/stages.hpp"

#include <catch2/catch.hpp>

using namespace tileroll;
using namespace tileroll::test;

TEST_CASE("replace_divisions leaves no division by a size") {
    const std::string sample = GENERATE("M: 5, N: 7", "M: 70, N: 1", "M: 1, N: 64", "M: 3, N: 129");
    const Stages stages({"x: i32[M, N]; b: i32[N]", "y = x + b", sample}, gpu());
    CHECK(stages.before("replace_divisions").divisions > 0);
    CHECK(stages.after("replace_divisions").divisions == 0);
}

TEST_CASE("replace_divisions rounds a negative dividend down") {
    const std::string shift = GENERATE("-23", "3", "40");
    const Stages stages({"x: i32[n]; s: int", "y = x.roll(s, 0)", "n: 7, s: " + shift}, cpu(),
                        {{"tile", "8"}, {"tile_order", "strided"}});
    CHECK(stages.after("replace_divisions").divisions == 0);
}
