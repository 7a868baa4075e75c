#include "support/stages.hpp"

#include <catch2/catch.hpp>

using namespace tileroll;
using namespace tileroll::test;

namespace {

/// With no limit on the lanes, so that a vector is several registers.
Stages wide(const Sketch& sketch, const Target& target = cpu()) {
    return {sketch.toCase(), target};
}

const std::string sizes = "M: 3, N: 203";

} // namespace

TEST_CASE("deal_lanes keeps every lane's value, in the graph and in the compiled kernel") {
    const Sketch sketch = GENERATE(
        Sketch{"x: bf16[M, N]; z: bf16[M, N]", "y = silu(x) * z", sizes},
        Sketch{"x: bf16[M, N]; z: bf16[M, N]", "y = (where(x < z, (x + z).to(bf16), -z.float()) * x).to(bf16)", sizes},
        Sketch{"x: bf16[M, N]; z: bf16[M, N]; w: f32[M, N]", "y = (x * w + z).to(bf16)", sizes},
        Sketch{"x: bf16[M, N]", "y = x * rsqrt(mean(x * x, dim=-1, keepdim=True))", sizes},
        Sketch{"x: bf16[M, N]; z: bf16[M, N]", "y = (x * z).sum(0)", sizes},
        Sketch{"x: bf16[M, N]", "y = (x.float() * 1.1).sum(1)", sizes},
        Sketch{"x: bf16[M, N]", "y = log_softmax(x, -1)", sizes});
    CAPTURE(sketch.compute);
    const Stages stages = wide(sketch);
    CHECK(stages.outcome("deal_lanes").applies);
    CHECK(stages.after("deal_lanes").touches.size() == stages.before("deal_lanes").touches.size());
    sketch.toCase().check(cpu());
}

TEST_CASE("deal_lanes does not trade a conversion for a permutation") {
    CHECK_FALSE(wide({"x: bf16[M, N]", "y = x.float()", sizes}).outcome("deal_lanes").applies);
    CHECK_FALSE(wide({"x: bf16[M, N]", "y = x + 1", sizes}, gpu()).outcome("deal_lanes").applies);
}
