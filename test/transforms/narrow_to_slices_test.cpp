#include "support/stages.hpp"

#include <catch2/catch.hpp>

#include <algorithm>

using namespace tileroll;
using namespace tileroll::test;

TEST_CASE("narrow_to_slices writes only what is appended to a cache") {
    const Stages stages({"y: f32[S, D]; k: f32[T, D]; p: int", "y[p:p + T] = k", "S: 20, T: 3, D: 8, p: 5"},
                        GENERATE(cpu(), gpu()));
    CHECK(offsetsOf(stages.before("narrow_to_slices").stores("y")).size() == 20 * 8);
    Integers written = offsetsOf(stages.finished().stores("y"));
    std::ranges::sort(written);
    Integers appended = upTo(3 * 8);
    for (std::int64_t& offset : appended)
        offset += 5 * 8;
    CHECK(written == appended);
    CHECK(stages.finished().loads("y").empty());
}

TEST_CASE("narrow_to_slices stores from the first element that can change to the last") {
    const auto [compute, stored] = GENERATE(table<std::string, std::size_t>({
        {"y[2] = 0", 10},
        {"y[-1] = 0", 10},
        {"y[:, :4] *= 2", 6 * 4},
        {"y[:, -3:] += 1", 6 * 3},
        {"y[1:3, 2:7] = 1", 2 * 5},
        {"y[:, 20:] = 1", 0},
        {"y[:, 2:4] = 1; y[:, 6:8] = 2", 6 * 6},
        {"y[:, :2] = 1; y[:, -2:] = 2", 6 * 10},
        {"y[:, :4] = 1; y = y * 2", 6 * 10},
    }));
    CAPTURE(compute);
    const Stages stages({"y: f32[M, N]", compute, "M: 6, N: 10"}, GENERATE(cpu(), gpu()));
    CHECK(offsetsOf(stages.finished().stores("y")).size() == stored);
}

TEST_CASE("narrow_to_slices gives each item its own slice, which may be empty") {
    const Stages stages({"y: list i32[n]; kept: list int", "y[kept:] = 0", "n: [9, 4, 0, 30], kept: [2, 7, 0, 29]"},
                        GENERATE(cpu(), gpu()));
    CHECK(offsetsOf(stages.finished().stores("y")).size() == 7 + 1);
}

TEST_CASE("narrow_to_slices leaves an output that is not in place") {
    const Stages stages({"x: f32[n]", "y = x; y[:4] = 0", "n: 10"}, cpu());
    CHECK_FALSE(stages.outcome("narrow_to_slices").applies);
    CHECK(coverOnce(stages.finished().stores("y"), {10}));
}

TEST_CASE("a narrowed assignment is right as a compiled kernel") {
    Case c =
        Sketch{"y: bf16[B, S, D]; k: f32[B, T, D]; p: int", "y[:, p:p + T] = k", "B: 2, S: 50, T: 7, p: 43"}.toCase();
    c.set("D", GENERATE("64", "5"));
    for (const Target& target : hostTargets())
        c.check(target);
}
