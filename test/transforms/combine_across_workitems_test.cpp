#include "support/stages.hpp"

#include <catch2/catch.hpp>

using namespace tileroll;
using namespace tileroll::test;

TEST_CASE("combine_across_workitems needs no barrier for rows that share a wave") {
    const Stages stages({"x: i32[M, N]", "y = x.sum(1)", "M: 5, N: 64"}, gpu());
    const Record after = stages.after("combine_across_workitems");
    CHECK(after.shuffles > 0);
    CHECK(after.barriers == 0);
}

TEST_CASE("combine_across_workitems joins waves of either size through shared memory") {
    const Target target = emulate(GENERATE("sm_90", "gfx90a"));
    const Stages stages({"x: i32[n]", "y = x.sum()", "n: 2047"}, target, {{"workgroup_size", "128"}});
    CHECK(stages.before("combine_across_workitems").shuffles == 0);
    const Record after = stages.after("combine_across_workitems");
    CHECK(after.shuffles == (target.architecture == "sm_90" ? 5 : 6));
    CHECK(workitemsIn(after.stores("sum_chunk_exchange")) == 128);
    CHECK(coverOnce(after.stores("y"), {1}));
}
