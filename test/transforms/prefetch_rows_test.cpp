#include "support/stages.hpp"

#include <catch2/catch.hpp>

using namespace tileroll;
using namespace tileroll::test;

TEST_CASE("prefetch_rows asks for rows of a transposing tile before it loads them") {
    const Stages stages({"x: f32[M, N]", "y = x.T", "M: 16, N: 16"}, cpu(), {{"tile", "[16, 16]"}});
    CHECK(stages.before("prefetch_rows").all(Touch::Prefetch, "x").empty());
    std::vector<bool> asked(16 * 16);
    int foreseen = 0;
    for (const Touch& touch : stages.after("prefetch_rows").touches) {
        if (touch.kind == Touch::Prefetch && touch.offset < std::ssize(asked))
            asked[touch.offset] = true;
        foreseen += touch.kind == Touch::Load && touch.storage == "x" && asked[touch.offset];
    }
    // All but the first block of 4 rows.
    CHECK(foreseen == 12 * 16);
}

TEST_CASE("prefetch_rows serves a tile of whole rows that is stored straight from registers") {
    const Stages stages({"x: f32[40, N]", "y = x.T", "N: 16"}, cpu());
    const Record record = stages.after("prefetch_rows");
    REQUIRE(record.stores("staging").empty());
    const Integers asked = offsetsOf(record.all(Touch::Prefetch, "x"));
    const auto isAsked = [&](std::int64_t offset) { return std::ranges::count(asked, offset) > 0; };
    CHECK(std::ranges::count_if(offsetsOf(record.loads("x")), isAsked) == 36 * 16);
}
