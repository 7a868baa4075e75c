#include "support/stages.hpp"

#include <catch2/catch.hpp>

#include <algorithm>

using namespace tileroll;
using namespace tileroll::test;

TEST_CASE("reuse_loads reads a softmax's row once, and takes each exp once") {
    const Stages stages({"x: f32[M, N]", "y = softmax(x, dim=1)", "M: 5, N: 300"}, gpu());
    const Record before = stages.before("reuse_loads");
    const Record after = stages.finished();
    CHECK(offsetsOf(before.loads("x")).size() == 3 * 1500);
    CHECK(coverOnce(after.loads("x"), {1500}));
    CHECK(2 * after.evaluated.at(Op::Exp) == before.evaluated.at(Op::Exp));
}

TEST_CASE("only the items whose rows fit the registers are held") {
    const Sketch sketch{"x: list f32[M, N]", "y = x - amax(x, dim=1, keepdim=True)",
                        "M: [3, 2, 2, 2], N: [4, 2048, 2052, 7]"};
    const Record record = Stages(sketch, gpu()).finished();
    std::vector<std::int64_t> read(4);
    for (const Touch& load : record.loads("x"))
        read[load.item] += load.lanes;
    CHECK(read == Integers{12, 4096, 2 * 4104, 2 * 14});
}

TEST_CASE("reuse_loads keeps apart the loads of other elements of a row") {
    const Stages stages({"x: f32[M, 2 * N]", "y = x[:, N:] * sum(x[:, :N], dim=1, keepdim=True)", "M: 3, N: 40"},
                        gpu());
    const Record record = stages.finished();
    CHECK(std::ranges::count(record.paths, "short") > 0);
    CHECK(coverOnce(record.loads("x"), {240}));
}

TEST_CASE("a held row that is updated in place is right as a compiled kernel") {
    Case c = Case::example("reductions/rms_norm.yaml");
    c.set("D", GENERATE("8", "776", "8192"));
    c.check(emulate(GENERATE("sm_90", "gfx90a")));
}

TEST_CASE("on the CPU a row of a few elements is read once") {
    const Stages stages({"x: f32[M, 6]", "y = x - x.mean(1, keepdim=True)", "M: 16"}, cpu());
    CHECK(coverOnce(stages.finished().loads("x"), {96}));
}
