#include "support/partial.hpp"
#include "support/stages.hpp"
#include "transforms/memory.hpp"
#include "transforms/memory/stream_stores.hpp"

#include <catch2/catch.hpp>

#include <algorithm>

using namespace tileroll;
using namespace tileroll::test;

namespace {

bool streams(const Stages& stages, std::int64_t cacheBytes, std::string_view tensor) {
    KernelGraph graph = stages.graphBefore("stream_stores");
    graph.machine.cacheBytes = graph.machine.streamingBytes = cacheBytes;
    applyTransform(*makeStreamStores(), graph);
    return std::ranges::any_of(stages.run({graph}).stores(tensor), &Touch::streams);
}

} // namespace

TEST_CASE("stream_stores bypasses the cache only for more than it holds") {
    const Stages stages({"x: f32[n]", "y = x + 1", "n: 64"}, cpu(), {{"tile", "32"}});
    CHECK(streams(stages, 100, "y"));
    CHECK_FALSE(streams(stages, 1 << 20, "y"));
}

TEST_CASE("stream_stores leaves an update in place, whose lines are in the cache") {
    const Case c(
        "inputs:\n  x: f32[n]\ncompute: |\n  x = x + 1\noutputs: [x]\nsample: {n: 64}\nschedule: {tile: 32}\n");
    CHECK_FALSE(streams(Stages(c, cpu()), 100, "x"));
}

TEST_CASE("stream_stores leaves the stores that write a little of many rows in turn") {
    // Only a tile that is too large to be kept twice has `y` written by squares.
    const auto [tile, isWrittenByRows] =
        GENERATE(table<std::string, bool>({{"[16, 16]", true}, {"[256, 512]", false}}));
    Case c("inputs:\n  x: f32[M, N]\ncompute: |\n  y = x + 1\n  z = y.T\noutputs: [y, z]\n"
           "sample: {M: 32, N: 32}\nschedule: {vector: 4}\n");
    const Stages stages(c.schedule("tile", tile), cpu());
    CHECK(streams(stages, 100, "y") == isWrittenByRows);
    CHECK(streams(stages, 100, "z"));
}

TEST_CASE("the whole cache lines at the end of a row stream too", "[skippable]") {
    const Sketch sketch{"x: f32[A, B, C]", "y = x.permute(1, 0, 2)", "A: 2, B: 2, C: 16"};
    const Stages stages(sketch.toCase(), cpu());
    if (stages.graphAfter("lower").machine.vectorBytes < 64) {
        skip("without AVX-512, a vector is no longer than a line");
        return;
    }
    CHECK(streams(stages, 100, "y"));
}
