#include "support/partial.hpp"
#include "support/stages.hpp"

#include <catch2/catch.hpp>

using namespace tileroll;
using namespace tileroll::test;

namespace {

const std::string name = "look_up_nibbles";

bool hasTables() {
    if (machineFor(cpu()).vectorBytes >= 64)
        return true;
    skip("this processor's registers hold fewer than 16 floats");
    return false;
}

Sketch unpacking(const std::string& type, const std::string& compute) {
    return {"w: " + type + "[M, N]; s: f32[M, 1]; x: f32[M, N]", "y = " + compute, "M: 3, N: 203"};
}

} // namespace

TEST_CASE("look_up_nibbles gives the same bits, for every way of taking four bits", "[skippable]") {
    if (!hasTables())
        return;
    const auto [type, nibble] = GENERATE(table<std::string, std::string>({{"u8", "w & 15"},
                                                                          {"u8", "w >> 4"},
                                                                          {"i8", "w >> 4"},
                                                                          {"i32", "w >> 8 & 15"},
                                                                          {"i32", "w * 77777777 >> 28"},
                                                                          {"i32", "w << 28 >> 28"},
                                                                          {"i32", "w << 24 >> 28"},
                                                                          {"i32", "w << 30 >> 28"}}));
    CAPTURE(type, nibble);
    Case c = unpacking(type, "maximum(((" + nibble + ").float() - 7.3) / s, x)").toCase();
    const Stages stages(c, cpu());
    REQUIRE(stages.outcome(name).applies);
    CHECK(stages.after(name).evaluated.contains(Op::Call));
    const test::Outcome with = c.check(cpu()), without = c.schedule("skip", "[" + name + "]").check(cpu());
    CHECK(valuesOf(with.tensor("y")) == valuesOf(without.tensor("y")));
}

TEST_CASE("look_up_nibbles leaves what has more than 16 values, or nothing to save") {
    const std::string compute = GENERATE("(w & 31).float() * s", "(w >> 3).float() * s", "(w & 15).float() * x",
                                         "((w & 15) + (w >> 4)).float() * s");
    CAPTURE(compute);
    CHECK_FALSE(Stages(unpacking("u8", compute).toCase(), cpu()).outcome(name).applies);
}
