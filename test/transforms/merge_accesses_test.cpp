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

TEST_CASE("merge_accesses reads nothing between the elements that are wanted") {
    const Stages stages({"x: f32[2 * N]", "y = x[::2] + 1", "N: 32"}, cpu());
    CHECK(offsetsOf(stages.after("merge_accesses").loads("x")).size() == 32);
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
