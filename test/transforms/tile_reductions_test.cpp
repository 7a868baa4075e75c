#include "support/stages.hpp"

#include <catch2/catch.hpp>

using namespace tileroll;
using namespace tileroll::test;

TEST_CASE("tile_reductions cuts a long row into chunks, and the last to arrive stores the result") {
    const Stages stages({"x: f32[M, N]", "y = x.sum(1)", "M: 2, N: 100"}, cpu(), {{"tile", "32"}});
    const Record after = stages.after("tile_reductions");
    CHECK(coverOnce(after.loads("x"), {200}));
    CHECK(workgroupsIn(after.loads("x")) == 2 * 4);
    CHECK(after.all(Touch::Atomic, "arrivals").size() == 2 * 4);
    CHECK(coverOnce(after.stores("y"), {2}));
}

TEST_CASE("tile_reductions lets short rows share a workgroup, and a long one fill it") {
    const auto [sample, elements] = GENERATE(table<std::string, int>({{"M: 16, N: 4", 64}, {"M: 1, N: 1024", 1024}}));
    const Record after = Stages({"x: f32[M, N]", "y = x.amax(1)", sample}, gpu()).after("tile_reductions");
    CHECK(coverOnce(after.loads("x"), {elements}));
    CHECK(workgroupsIn(after.loads("x")) == 1);
    CHECK(workitemsIn(after.loads("x")) >= std::size_t(elements / 16));
}

TEST_CASE("tile_reductions stores the identity for an empty row") {
    const Stages stages({"x: f32[M, N]", "y = x.sum(1)", "M: 3, N: 0"}, GENERATE(cpu(), gpu()), {{"tile", "8"}});
    CHECK(coverOnce(stages.after("tile_reductions").stores("y"), {3}));
}

TEST_CASE("tile_reductions sums looked-up rows a vector at a time") {
    const Stages stages(
        {"w: f32[V, D]; i: i64[B, L]", "y = w[i].sum(1)", "V: 9, D: 8, B: 3, L: 20, i: {min: 0, max: 8}"}, cpu());
    CHECK(stages.finished().loads("w").size() == 3 * 20 * 2);
}
