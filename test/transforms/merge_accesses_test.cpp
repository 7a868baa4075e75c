#include "support/stages.hpp"

#include <catch2/catch.hpp>

#include <algorithm>

using namespace tileroll;
using namespace tileroll::test;

namespace {

std::int64_t singles(const std::vector<Touch>& touches) {
    return std::ranges::count(touches, 1, &Touch::lanes);
}

} // namespace

TEST_CASE("merge_accesses leaves no single access where whole vectors are covered") {
    const Sketch sketch = GENERATE(
        Sketch{"x: f32[M, N]", "y = x.flip(1)", "M: 3, N: 32"},
        Sketch{"x: f32[M, 2 * N]", "y = x[:, ::2] * x[:, 1::2]", "M: 3, N: 32"},
        Sketch{"x: u8[N, 3]", "y = (x / 255).T", "N: 64"}, Sketch{"x: f64[3, N]", "y = x.T", "N: 64"},
        Sketch{"x: i32[N, 3]; b: i32[3]", "y = x + b", "N: 64"}, Sketch{"x: u8[N, 4]", "y = x.flip(1) + x", "N: 64"});
    CAPTURE(sketch.inputs, sketch.compute);
    const Stages stages(sketch, cpu());
    const Record before = stages.before("merge_accesses");
    const Record after = stages.after("merge_accesses");
    CHECK(singles(before.loads("x")) + singles(before.stores("y")) > 0);
    CHECK(singles(after.loads("x")) + singles(after.stores("y")) == 0);
    CHECK(offsetsOf(after.stores("y")).size() == offsetsOf(before.stores("y")).size());
}

TEST_CASE("merge_accesses reads across short gaps, and nothing outside the elements that are wanted") {
    const int step = GENERATE(2, 3, 4, 5);
    const std::string text = std::to_string(step);
    const Sketch sketch{"x: f32[" + text + " * N]", "y = x[1::" + text + "] + 1", "N: 32"};
    CAPTURE(step);
    const std::vector<Touch> loads = Stages(sketch, cpu(), {{"vector", "8"}}).after("merge_accesses").loads("x");
    CHECK(singles(loads) == (step <= 4 ? 0 : 32));
    CHECK(std::ranges::min(offsetsOf(loads)) == 1);
    CHECK(std::ranges::max(offsetsOf(loads)) == 1 + 31 * step);
    sketch.toCase().check(cpu());
}

TEST_CASE("merge_accesses reads overlapping windows as vectors") {
    const Sketch sketch{"x: f32[2 * N + 1]", "y = x.unfold(0, 3, 2).amax(1)", "N: 64"};
    const Record after = Stages(sketch, cpu()).after("merge_accesses");
    CHECK(singles(after.loads("x")) == 0);
    sketch.toCase().check(cpu());
}

TEST_CASE("compiled kernels shuffle short axes of any type and length, also in place") {
    const std::string type = GENERATE("u8", "bf16", "f32", "i64");
    CAPTURE(type);
    Case("inputs:\n  x: list " + type + "[N, 3]\n  p: list " + type + "[N, 2]\n  q: list " + type +
         "[4, N]\ncompute: |\n  y = x.T\n  z = q.T\n  p = p * p\noutputs: [y, z, p]\nsample: {N: [131, 0, 64, 2]}\n")
        .check(cpu());
}

TEST_CASE("merge_accesses mirrors an image of interleaved channels a vector at a time") {
    const Sketch sketch{"x: u8[H, W, 3]", "y = x.flip(1)", "H: 3, W: 37"};
    const Record record = Stages(sketch.toCase().schedule("tile", "256"), cpu()).finished();
    CHECK(coverOnce(record.loads("x"), {3 * 37 * 3}));
    CHECK(widest(record.loads("x")) == 16);
    sketch.toCase().check(cpu());
}
