#include "support/stages.hpp"

#include <catch2/catch.hpp>

#include <algorithm>

using namespace tileroll;
using namespace tileroll::test;

TEST_CASE("prefetch_next_row asks for each line of a row while the row before is stored") {
    const Stages stages({"x: f32[M, N]", "y = x / x.norm(dim=1, keepdim=True)", "M: 3, N: 128"}, cpu(),
                        {{"tile", "512"}});
    CHECK(stages.before("prefetch_next_row").all(Touch::Prefetch, "x").empty());
    constexpr int perLine = 16;
    std::vector<bool> asked(4 * 128 / perLine);
    int unforeseen = 0;
    for (const Touch& touch : stages.finished().touches) {
        if (touch.kind == Touch::Prefetch)
            asked.at(touch.offset / perLine) = true;
        unforeseen +=
            touch.kind == Touch::Load && touch.storage == "x" && touch.offset >= 128 && !asked[touch.offset / perLine];
    }
    CHECK(unforeseen == 0);
}

TEST_CASE("prefetch_next_row leaves rows that are read once") {
    const Stages stages({"x: f32[M, N]", "y = x.sum(1)", "M: 3, N: 128"}, cpu());
    CHECK(stages.finished().all(Touch::Prefetch, "x").empty());
}
