#include "support/stages.hpp"

#include <catch2/catch.hpp>

#include <algorithm>

using namespace tileroll;
using namespace tileroll::test;

TEST_CASE("split_full_from_edge checks only the vector that crosses the end") {
    const Stages stages({"x: f32[n]", "y = x + 1", "n: 14"}, cpu(), {{"tile", "16"}});
    CHECK(std::ranges::all_of(stages.before("split_full_from_edge").stores("y"), &Touch::guarded));
    const std::vector<Touch> stores = stages.after("split_full_from_edge").stores("y");
    CHECK(coverOnce(stores, {14}));
    for (const Touch& store : stores)
        CHECK(store.guarded == (store.offset >= 12));
}

TEST_CASE("split_full_from_edge updates a tail in place once") {
    const Case c("inputs:\n  x: f32[n]\ncompute: |\n  x = x + 1\noutputs: [x]\nsample: {n: 777}\n"
                 "schedule: {tile: 512, workgroup_size: 64}\n");
    CHECK(coverOnce(Stages(c, gpu()).after("split_full_from_edge").stores("x"), {777}));
}

TEST_CASE("split_full_from_edge gives each copy of a loop a counter of its own") {
    const Sketch sketch{"x: f32[9, 1, 5]", "y = x.var(dim=0, correction=0)", ""};
    Stages(sketch, cpu()).finished();
    sketch.toCase().schedule("vector", "4").check(cpu());
}

TEST_CASE("the edge of a vector of chunked sums draws one ticket for all its lanes") {
    const Stages stages({"x: f32[N, C, 3]", "y = x.sum((0, 2))", "N: 300, C: 7"}, cpu(), {{"tile", "64"}});
    CHECK(coverOnce(stages.finished().stores("y"), {7}));
    Sketch{"x: f32[N, C, L]", "y = x.sum((0, 2))", "N: 836, C: 836, L: 3"}.toCase().check(cpu());
}
