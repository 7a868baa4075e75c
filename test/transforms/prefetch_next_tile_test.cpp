#include "support/stages.hpp"
#include "transforms/memory.hpp"

#include <catch2/catch.hpp>

#include <algorithm>

using namespace tileroll;
using namespace tileroll::test;

namespace {

const Sketch batched{"x: f32[B, M, N]", "y = x.transpose(1, 2)", "B: 2, M: 32, N: 32"};

/// With tiles of 16 by 16, in one workgroup.
Record run(const Sketch& sketch, std::int64_t cacheBytes) {
    const Stages stages(
        sketch, cpu(),
        {{"tile", "[16, 16]"}, {"vector", "16"}, {"skip", "[prefetch_rows, prefetch_slab]"}, {"workgroups", "1"}});
    KernelGraph graph = stages.graphBefore("prefetch_next_tile");
    graph.machine.cacheBytes = cacheBytes;
    applyTransform(*makePrefetchNextTile(), graph);
    return stages.run({graph});
}

} // namespace

TEST_CASE("prefetch_next_tile asks for every tile but the first before it is loaded") {
    std::vector<bool> asked(2 * 32 * 32);
    int unforeseen = 0;
    for (const Touch& touch : run(batched, 100).touches) {
        if (touch.kind == Touch::Prefetch)
            asked.at(touch.offset / 16) = true;
        unforeseen += touch.kind == Touch::Load && touch.storage == "x" && !asked[touch.offset / 16];
    }
    CHECK(unforeseen == 16 * 16);
}

TEST_CASE("prefetch_next_tile asks for nothing outside the tensor, and nothing where all fits the cache") {
    const Integers asked = offsetsOf(run({"x: f32[M, N]", "y = x.T", "M: 21, N: 19"}, 100).all(Touch::Prefetch, "x"));
    REQUIRE_FALSE(asked.empty());
    CHECK(std::ranges::max(asked) < 21 * 19);
    CHECK(run(batched, 1 << 20).all(Touch::Prefetch, "x").empty());
}
