#include "support/stages.hpp"
#include "transforms/memory.hpp"

#include <catch2/catch.hpp>

#include <algorithm>

using namespace tileroll;
using namespace tileroll::test;

namespace {

/// What it adds to the prefetches of `x`, in order.
Integers askedFor(const Sketch& sketch, std::int64_t cacheBytes) {
    const Stages stages(sketch, cpu(), {{"tile", "[16, 8]"}, {"skip", "prefetch_rows"}, {"workgroups", "1"}});
    KernelGraph graph = stages.graphBefore("prefetch_slab");
    graph.machine.cacheBytes = cacheBytes;
    applyTransform(*makePrefetchSlab(), graph);
    return offsetsOf(stages.run({graph}).all(Touch::Prefetch, "x"));
}

} // namespace

TEST_CASE("prefetch_slab asks for each next slab from front to back") {
    const Sketch blocked{"x: f32[B, 8, K, N]", "y = x.permute(0, 3, 2, 1)", "B: 3, K: 2, N: 16"};
    Integers expected = upTo(4 * 8 * 32);
    expected.erase(expected.begin(), expected.begin() + 8 * 32);
    CHECK(askedFor(blocked, 100) == expected);
}

TEST_CASE("prefetch_slab asks for nothing where all fits the cache, or where rows lie apart") {
    CHECK(askedFor({"x: f32[B, 8, K, N]", "y = x.permute(0, 3, 2, 1)", "B: 3, K: 2, N: 16"}, 1 << 20).empty());
    CHECK(askedFor({"x: f32[B, 8, N]", "y = x[:, :, :32].transpose(1, 2)", "B: 3, N: 100"}, 100).empty());
}
