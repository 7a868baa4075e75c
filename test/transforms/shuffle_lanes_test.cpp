#include "support/stages.hpp"
#include "transforms/vector/lane_layout.hpp"

#include <catch2/catch.hpp>

using namespace tileroll;
using namespace tileroll::test;

TEST_CASE("shuffle_lanes takes columns from shuffles, not lane by lane") {
    const std::string type = GENERATE("u8", "f32", "f64");
    const Stages stages({"x: " + type + "[M, N]", "y = x.T", "M: 16, N: 16"}, cpu(),
                        {{"tile", "[16, 16]"}, {"vector", "16"}});
    CHECK(stages.before("shuffle_lanes").evaluated[Op::Extract] == 256);
    Record after = stages.after("shuffle_lanes");
    CHECK(after.evaluated[Op::Extract] == 0);
    CHECK(after.evaluated[Op::Permute] > 0);
}

TEST_CASE("a layout is found from its sources, and its inverse undoes it") {
    const LaneLayout unzipped = LaneLayout::unzipped(8);
    std::vector<int> sources;
    for (int lane = 0; lane < 8; ++lane) {
        sources.push_back(unzipped.sourceOf(lane));
        CHECK(unzipped.inverse().sourceOf(sources.back()) == lane);
    }
    CHECK(sources == std::vector{0, 2, 4, 6, 1, 3, 5, 7});
    CHECK(LaneLayout::of(sources) == unzipped);
    CHECK(LaneLayout::of(std::vector{1, 5, 9, 13}) == LaneLayout{{2, 3}, 1});
    CHECK_FALSE(LaneLayout::of(std::vector{0, 3, 6, 9}));
    CHECK_FALSE(LaneLayout::of(std::vector{0, 1, 2, 4}));
}

TEST_CASE("channels are taken apart and put together rightly, for every count and width") {
    const std::string type = GENERATE("u8", "bf16", "f64");
    const std::string channels = GENERATE("2", "4", "8");
    CAPTURE(type, channels);
    for (const std::string& shape : {"[N, " + channels + "]", "[" + channels + ", N]"}) {
        const Record record = Stages(Sketch{"x: " + type + shape, "y = x.T", "N: 150"}.toCase(), cpu()).finished();
        CHECK(widest(record.loads("x")) > 1);
        CHECK(widest(record.stores("y")) > 1);
    }
}
