#include "transforms/vector/lane_layout.hpp"

#include <catch2/catch.hpp>

using namespace tileroll;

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
