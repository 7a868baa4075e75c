#include "support/stages.hpp"

#include <catch2/catch.hpp>

#include <algorithm>

using namespace tileroll;
using namespace tileroll::test;

TEST_CASE("tile_elements cuts each item into runs of the tile's size, with a short last one") {
    const Stages stages({"x: list f32[n]", "y = x + 1", "n: [600, 0, 256, 1]"}, GENERATE(cpu(), gpu()),
                        {{"tile", "256"}});
    const std::vector<Touch> stores = stages.after("tile_elements").stores("y");
    CHECK(coverOnce(stores, {600, 0, 256, 1}));
    const Integers firstTiles{0, 3, 3, 4};
    CHECK(std::ranges::all_of(stores,
                              [&](const Touch& t) { return t.workgroup == firstTiles[t.item] + t.offset / 256; }));
}

TEST_CASE("tile_elements puts several short rows in one tile") {
    const Stages stages({"x: f32[M, N]; b: f32[N]", "y = x + b", "M: 8, N: 8"}, cpu(), {{"tile", "32"}});
    CHECK(workgroupsIn(stages.after("tile_elements").stores("y")) == 2);
}

TEST_CASE("tile_elements on the CPU vectorises past an axis of three") {
    const Sketch sketch{"x: f32[N, 3]; b: f32[3]", "y = x + b", "N: 9"};
    CHECK(widest(Stages(sketch, cpu()).finished().stores("y")) > 3);
    sketch.toCase().schedule("loops", "['pragma n_in_vector unroll 2']").check(cpu());
}
