#include "support/small_caches.hpp"
#include "support/stages.hpp"
#include "transforms/memory.hpp"
#include "transforms/memory/stream_stores.hpp"
#include "transforms/vector.hpp"

#include <catch2/catch.hpp>

#include <algorithm>

using namespace tileroll;
using namespace tileroll::test;

namespace {

std::vector<Touch> storesWithCacheOf(std::int64_t bytes, const Stages& stages) {
    KernelGraph graph = stages.graphBefore("align_stores");
    graph.machine.cacheBytes = graph.machine.streamingBytes = bytes;
    for (const auto& make : {makeAlignStores, makeSplitFullFromEdge, makeVectorise, makeStreamStores})
        applyTransform(*make(), graph);
    return stages.run({graph}).stores("y");
}

std::int64_t streamed(const std::vector<Touch>& stores) {
    std::int64_t elements = 0;
    for (const Touch& store : stores)
        elements += store.streams ? store.lanes : 0;
    return elements;
}

} // namespace

TEST_CASE("align_stores streams all but the ends of rows that start anywhere") {
    const int length = GENERATE(128, 129, 131, 254, 517);
    const std::string tile = GENERATE("128", "4096");
    CAPTURE(length, tile);
    const Stages stages({"x: f32[M, N]; b: f32[N]", "y = x + b", "M: 5, N: " + std::to_string(length)}, cpu(),
                        {{"tile", tile}});
    const std::vector<Touch> stores = storesWithCacheOf(100, stages);
    CHECK(coverOnce(stores, {5 * length}));
    CHECK(std::ranges::none_of(stores, [](const Touch& t) { return t.streams && (t.offset % 4 || t.lanes != 4); }));
    CHECK(streamed(stores) >= 5 * (length / 128 * 124));
    CHECK(streamed(storesWithCacheOf(1 << 20, stages)) == 0);
}

TEST_CASE("align_stores streams the pieces of a cat, and does not shift the short ones") {
    const Stages stages({"x: list f32[n]", "y = cat(x)", "n: [3, 200, 0, 10, 301]"}, cpu());
    const std::vector<Touch> stores = storesWithCacheOf(100, stages);
    Integers offsets = offsetsOf(stores);
    std::ranges::sort(offsets);
    CHECK(offsets == upTo(514));
    CHECK(streamed(stores) == 196 + 296);
}

TEST_CASE("a compiled kernel streams whole rows of a transposition to an odd address") {
    Case c = Sketch{"x: list f64[85, n]", "y = cat(x.T)", "n: [3, 207]"}.toCase();
    c.options = withSmallCaches(c.options);
    c.check(cpu());
}

TEST_CASE("align_stores leaves alone a run whose elements each choose their row") {
    const Sketch scatter{"x: f32[M, N]; i: i64[1, N]", "y = zeros(M, N).scatter(0, i, x)",
                         "M: 3, N: 300, i: {min: 0, max: 2}"};
    Case c = scatter.toCase();
    c.options = withSmallCaches(c.options);
    c.check(cpu());
}
