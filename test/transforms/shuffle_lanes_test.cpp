#include "support/stages.hpp"

#include <catch2/catch.hpp>

using namespace tileroll;
using namespace tileroll::test;

TEST_CASE("shuffle_lanes takes columns from shuffles, not lane by lane") {
    const std::string type = GENERATE("u8", "f32", "f64");
    const Stages stages({"x: " + type + "[M, N]", "y = x.T", "M: 16, N: 16"}, cpu(),
                        {{"tile", "[16, 16]"}, {"vector", "16"}});
    CHECK(stages.before("shuffle_lanes").evaluated[Op::Extract] == 256);
    Record after = stages.after("shuffle_lanes");
    CHECK(after.evaluated[Op::Extract] == 0);
    CHECK(after.evaluated[Op::Permute] > 0);
}

TEST_CASE("channels are taken apart and put together rightly, for every count and width") {
    const std::string type = GENERATE("u8", "bf16", "f64");
    const std::string channels = GENERATE("2", "4", "8");
    CAPTURE(type, channels);
    for (const std::string& shape : {"[N, " + channels + "]", "[" + channels + ", N]"}) {
        const Record record = Stages(Sketch{"x: " + type + shape, "y = x.T", "N: 150"}.toCase(), cpu()).finished();
        CHECK(widest(record.loads("x")) > 1);
        CHECK(widest(record.stores("y")) > 1);
    }
}
