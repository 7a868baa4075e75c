#include "support/stages.hpp"

#include <catch2/catch.hpp>

#include <algorithm>

using namespace tileroll;
using namespace tileroll::test;

TEST_CASE("separate_short_rows gives each item a path by the length of its rows") {
    const Stages stages({"x: list f32[M, N]", "y = softmax(x, dim=1)", "M: [19, 3, 2], N: [10, 10, 200]"}, cpu(),
                        {{"workgroups", "1"}});
    const Record record = stages.finished();
    CHECK(record.paths == std::vector<std::string>{"short", "short", "vector"});
    CHECK(coverOnce(record.stores("y"), {190, 30, 400}));
}

TEST_CASE("a short row is summed a register at a time") {
    const Sketch sketch{"x: f32[M, N]", "y = x.sum(1)", "M: 9, N: 10"};
    const Record record = Stages(sketch, cpu(), {{"vector", "64"}}).finished();
    CHECK(record.paths == std::vector<std::string>{"short"});
    CHECK(coverOnce(record.loads("x"), {90}));
    CHECK(widest(record.loads("x")) * 4 <= Stages(sketch, cpu()).graphAfter("lower").machine.vectorBytes);
}

TEST_CASE("separate_short_rows adds no path where the description gives the length of a sum") {
    const Stages stages({"x: f32[M, 1000]", "y = x.sum(1)", "M: 2"}, cpu());
    CHECK_FALSE(stages.outcome("separate_short_rows").applies);
    CHECK(coverOnce(stages.finished().loads("x"), {2000}));
}

TEST_CASE("rows on either side of each threshold are right as compiled kernels") {
    const std::string compute =
        GENERATE("y = softmax(x, dim=1)", "y = x - x.amax(1, keepdim=True)", "y = x.sum(0)", "y = x.argmin(1)");
    const Sketch sketch{"x: list bf16[M, N]", compute,
                        "M: [8, 7, 21, 9, 9, 3, 3, 3, 3, 1500], N: [1, 5, 23, 24, 25, 48, 49, 96, 97, 8]"};
    sketch.toCase().check(cpu());
}
