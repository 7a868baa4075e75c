#include "support/small_caches.hpp"
#include "support/stages.hpp"

#include <catch2/catch.hpp>

using namespace tileroll;
using namespace tileroll::test;

namespace {

Case large(const Sketch& sketch) {
    Case c = sketch.toCase();
    c.options = withSmallCaches(c.options);
    return c;
}

} // namespace

TEST_CASE("a transposition's rows of odd length stream from the first cache line in each") {
    const Record record = Stages(large({"x: f32[M, N]", "y = x.T", "M: 301, N: 19"}), cpu()).finished();
    CHECK(coverOnce(record.stores("y"), {301 * 19}));
    constexpr int perLine = 16;
    int streamed = 0;
    for (const Touch& store : record.stores("y"))
        streamed += store.streams && store.offset % perLine == 0 ? store.lanes : 0;
    CHECK(streamed > 301 * 19 * 3 / 4);
}

TEST_CASE("skewed rows are right as compiled kernels, on either side of each tile's and line's end") {
    const std::string type = GENERATE("u8", "bf16", "f32", "f64");
    CAPTURE(type);
    large({"x: list " + type + "[B, M, N]", "y = x.mT",
           "B: [1, 2, 3, 1, 2, 1, 1], M: [127, 129, 255, 513, 577, 1025, 1024], N: [70, 33, 17, 300, 9, 65, 40]"})
        .check(cpu());
}
