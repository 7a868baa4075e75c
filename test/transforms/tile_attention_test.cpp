#include "support/products.hpp"
#include "support/stages.hpp"

#include <catch2/catch.hpp>

using namespace tileroll;
using namespace tileroll::test;

namespace {

Sketch masked(const std::string& mask, const std::string& sample) {
    return {"q: f32[T, D]; k: f32[S, D]; v: f32[S, D]; doc: i32[S]; length: i32[]",
            "i = arange(T)[:, None]; j = arange(S); y = softmax(where(" + mask + ", q @ k.T, -inf), -1) @ v",
            "D: 6, " + sample};
}

/// The keys whose values were read.
std::set<std::int64_t> keysIn(const Record& record) {
    std::set<std::int64_t> keys;
    for (const std::int64_t offset : offsetsOf(record.loads("v")))
        keys.insert(offset / 6);
    return keys;
}

} // namespace

TEST_CASE("tile_attention stores nothing but the result") {
    const Record record = Stages(masked("j <= i + 20", "T: 37, S: 60"), GENERATE(cpu(), gpu())).after("name_loops");
    for (const Touch& touch : record.touches)
        if (touch.kind == Touch::Store && touch.memory == Storage::Kind::Global)
            REQUIRE(touch.storage == "y");
    CHECK(coverOnce(record.stores("y"), {37 * 6}));
}

TEST_CASE("tile_attention reads only the keys between its bounds, which may be on the device") {
    const Sketch sketch = masked("(j > 64 + i) & (j < length)", "T: 3, S: 500, length: {values: [101]}");
    const std::set<std::int64_t> keys = keysIn(Stages(sketch, GENERATE(cpu(), gpu())).finished());
    CHECK(*keys.begin() == 64);
    CHECK(*keys.rbegin() == 100);
}

TEST_CASE("tile_attention passes over blocks of keys that any other mask rules out") {
    const Stages stages(masked("j // 100 % 3 == 0", "T: 3, S: 400"), GENERATE(cpu(), gpu()), {{"tile", "[8, 32]"}});
    const std::set<std::int64_t> keys = keysIn(stages.finished());
    CHECK(keys.contains(399));
    CHECK_FALSE(keys.contains(200));
}

TEST_CASE("tile_attention shares many keys among the workgroups, in one launch") {
    Case c = masked("j < length", "T: 2, S: 2600, length: {values: [1100]}").toCase();
    for (const Target& target : hostTargets()) {
        const test::Outcome outcome = c.schedule("workgroups", "5").check(target);
        CHECK(outcome.tiles == 5);
        CHECK(outcome.launches == 1);
    }
}

TEST_CASE("tile_attention gives heads that share their keys one tile") {
    const Sketch sketch{"q: f32[3 * H, 2, D]; k: f32[H, S, D]",
                        "r = k.repeat_interleave(3, 0); y = softmax(q @ r.mT, -1) @ r", "H: 2, S: 20, D: 8"};
    CHECK(sketch.toCase().check(cpu()).tiles == 2);
}

TEST_CASE("attention is still right without tile_attention") {
    CHECK(masked("j <= i", "T: 9, S: 9").toCase().schedule("skip", "[tile_attention]").check(cpu()).launches > 1);
}

TEST_CASE("attention with no softmax rounds its weights to their type, as two products would") {
    const std::string type = GENERATE("f16", "bf16");
    Sketch{"x: " + type + "[M, D]", "y = gelu(x @ x.T) @ x", "M: 20, D: 3"}.toCase().check(GENERATE(cpu(), emulate()));
}
