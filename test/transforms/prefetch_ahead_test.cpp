#include "support/stages.hpp"
#include "transforms/memory.hpp"

#include <catch2/catch.hpp>

#include <set>

using namespace tileroll;
using namespace tileroll::test;

namespace {

/// How many different cache lines of an `f32` tensor are asked for.
std::size_t linesAsked(const Sketch& sketch, std::string_view tensor, std::int64_t cacheBytes = 100) {
    const Stages stages(sketch.toCase().schedule("tile", "256"), cpu());
    KernelGraph graph = stages.graphBefore("prefetch_ahead");
    graph.machine.cacheBytes = cacheBytes;
    applyTransform(*makePrefetchAhead(), graph);
    std::set<std::int64_t> lines;
    for (const Touch& touch : stages.run({graph}).all(Touch::Prefetch, tensor))
        lines.insert(touch.offset / 16);
    return lines.size();
}

} // namespace

TEST_CASE("prefetch_ahead asks for a line for each that is loaded, unless all fit the cache") {
    const Sketch sketch{"x: f32[n]", "y = sigmoid(x)", "n: 1024"};
    CHECK(linesAsked(sketch, "x") >= 64);
    CHECK(linesAsked(sketch, "x", 1 << 20) == 0);
}

TEST_CASE("prefetch_ahead follows short rows that lie side by side") {
    CHECK(linesAsked({"x: f32[A, B, C]", "y = x.permute(1, 0, 2)", "A: 3, B: 10, C: 32"}, "x") >= 60);
}

TEST_CASE("prefetch_ahead leaves long copies, short slices, short gathered rows and what is broadcast") {
    CHECK(linesAsked({"x: f32[n]", "y = x + 1", "n: 1024"}, "x") == 0);
    CHECK(linesAsked({"x: f32[M, N]", "y = x[:, :32] + 1", "M: 40, N: 128"}, "x") == 0);
    CHECK(linesAsked({"x: f32[M, N]; i: i64[K]", "y = x[i]", "M: 40, N: 32, K: 50"}, "x") == 0);
    CHECK(linesAsked({"x: f32[M, N]; b: f32[N]", "y = sigmoid(x + b)", "M: 2, N: 1024"}, "b") == 0);
}
