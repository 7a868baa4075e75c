#include "lowering/fit.hpp"
#include "support/stages.hpp"
#include "transforms/finalise.hpp"
#include "transforms/finalise/check_budget.hpp"

#include <catch2/catch.hpp>

using namespace tileroll;
using namespace tileroll::test;

namespace {

const Sketch transposition{"x: f32[M, N]", "y = x.T", "M: 70, N: 68"};

Fitted fit(Case c, int shrink = 0) {
    c.options.target = gpu();
    return lowerToFit(c.program().ir(), c.options, Coverage::Dense, shrink);
}

std::int64_t registersFor(const std::string& tile) {
    const Stages stages({"x: f32[n]", "y = x + 1", "n: 1"}, gpu(), {{"tile", tile}});
    return estimateResources(stages.graphAfter("check_budget")).registers;
}

} // namespace

TEST_CASE("check_budget counts the values that are in flight together") {
    // Each further 256 elements are one more vector of four floats for each work-item, and perhaps its index.
    const std::int64_t perVector = (registersFor("4096") - registersFor("2048")) / 8;
    CHECK(perVector >= 4);
    CHECK(perVector <= 6);
}

TEST_CASE("check_budget reuses the registers of values that are finished with") {
    std::string chain = "y = x";
    for (int i = 0; i < 100; ++i)
        chain += "; y = y * y + y";
    CHECK(estimateResources(Stages({"x: f32[n]", chain, "n: 1"}, gpu()).graphAfter("check_budget")).registers < 40);
}

TEST_CASE("over a small budget, lowering tries smaller tiles and remembers why") {
    Case c = transposition.toCase();
    CHECK(fit(c).rejected.empty());
    const Fitted fitted = fit(c.schedule("shared_memory", "5000"));
    REQUIRE_FALSE(fitted.rejected.empty());
    CHECK_THAT(fitted.rejected.front().reason, Catch::Contains("the schedule allows 5000"));
    CHECK_THAT(fitted.rejected.front().choices, Catch::Contains("tiles of"));
    CHECK(fitted.graphs.front().sharedBytes <= 5000);
    CHECK(fitted.warnings.empty());
    // A retry for spills goes on from the candidate that fitted.
    CHECK(fit(c, 1).graphs.front().sharedBytes < fitted.graphs.front().sharedBytes);
    c.check(gpu());
}

TEST_CASE("a budget of registers is met with fewer loads in flight") {
    Case c = Sketch{"x: f32[n]", "y = x + 1", "n: 1"}.toCase();
    const std::int64_t budget = estimateResources(fit(c).graphs.front()).registers - 1;
    const Fitted fitted = fit(c.schedule("registers", std::to_string(budget)));
    CHECK_FALSE(fitted.rejected.empty());
    CHECK(estimateResources(fitted.graphs.front()).registers <= budget);
}

TEST_CASE("where nothing fits, lowering says so") {
    CHECK_THROWS_WITH(fit(transposition.toCase().schedule("shared_memory", "16")), Catch::StartsWith("no tile of"));
    CHECK_THROWS_WITH(fit(transposition.toCase().schedule("registers", "2")), Catch::Contains("the schedule allows 2"));
    CHECK_THROWS_WITH(fit(transposition.toCase().schedule("tile", "[256, 256]")), Catch::Contains("schedule's tile"));
}

TEST_CASE("an estimate over the machine's own registers is only a warning") {
    // Every step is used again at the very end, in the opposite order.
    std::string steps = "v0 = x";
    std::string back = "; y = v300";
    for (int i = 1; i <= 300; ++i) {
        steps += "; v" + std::to_string(i) + " = floor(v" + std::to_string(i - 1) + " / 3)";
        back += "; y = y / v" + std::to_string(300 - i);
    }
    const Fitted fitted = fit(Sketch{"x: f32[n]", steps + back, "n: 1"}.toCase());
    CHECK(fitted.rejected.size() == maxShrink);
    REQUIRE(fitted.warnings.size() == 1);
    CHECK_THAT(fitted.warnings.front(), Catch::Contains("the target has 255"));
}

TEST_CASE("a kernel with more arguments than a GPU takes gets smaller tiles") {
    const Sketch joined{"x: i8[M, N]; z: i8[M, K]",
                        "v = cat([z, x, z], 1); v = stack([v, v + 1], 2).flatten(1); y = v.T @ v", "M: 4, N: 4, K: 4"};
    Case c = joined.toCase().schedule("workgroup_size", "64");
    c.options.target = emulate("gfx90a");
    const Fitted fitted = lowerToFit(c.program().ir(), c.options, Coverage::Dense);
    REQUIRE_FALSE(fitted.rejected.empty());
    CHECK_THAT(fitted.rejected.front().reason, Catch::Contains("arguments"));
    CHECK(fitted.graphs.front().parameters.size() <= 500);
}
