#include "support/stages.hpp"

#include <catch2/catch.hpp>

using namespace tileroll;
using namespace tileroll::test;

TEST_CASE("tile_sorts reads each key once and writes each place once") {
    const Stages stages({"x: f32[M, N]", "y = argsort(x, 1)", "M: 5, N: 37"}, GENERATE(cpu(), gpu()));
    const Record record = stages.after("tile_sorts");
    CHECK(coverOnce(record.loads("x"), {5 * 37}));
    CHECK(coverOnce(record.stores("y"), {5 * 37}));
}

TEST_CASE("tile_sorts is stable, with NaN last and zeros of both signs equal") {
    Case c = Sketch{"x: f32[N]", "y = argsort(x)", ""}.toCase();
    c.input("x", tensorOf(DataType::F32, {6}, {NAN, 0.0, 2, -0.0, 2, -INFINITY}));
    for (const Target& target : hostTargets())
        CHECK(c.run(target).integers("y") == Integers{5, 1, 3, 2, 4, 0});
}

TEST_CASE("tile_sorts merges the runs of a long row in one launch") {
    Case c = Sketch{"x: i32[N]", "y = argsort(x, descending=True)", "N: 40000"}.toCase();
    const test::Outcome outcome = c.schedule("workgroups", "3").check(cpu());
    CHECK(outcome.launches == 1);
    CHECK(outcome.tiles > 2);
}

TEST_CASE("tile_sorts finds the first few without sorting the rest") {
    const auto work = [](const std::string& k) {
        const Stages stages({"x: f32[N]", "y = topk(x, " + k + ").indices", "N: 2000"}, cpu());
        return stages.after("tile_sorts").touches.size();
    };
    CHECK(work("5") * 3 < work("2000"));
}
