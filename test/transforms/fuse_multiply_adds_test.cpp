#include "support/stages.hpp"

#include <catch2/catch.hpp>

using namespace tileroll;
using namespace tileroll::test;

namespace {

Record runOf(const std::string& compute, const ScheduleKeys& schedule = {}) {
    return Stages({"a: f32[n]; b: f32[n]; c: f32[n]", compute, "n: 5"}, cpu(), schedule).after("fuse_multiply_adds");
}

} // namespace

TEST_CASE("a product and a sum are one operation, whatever the signs, unless the schedule skips that") {
    const std::string sum = GENERATE("a * b + c", "c + a * b", "a * b - c", "c - a * b");
    Record fused = runOf("y = " + sum);
    CHECK(fused.evaluated[Op::Fma] == 5);
    CHECK(fused.evaluated[Op::Mul] == 0);
    Record plain = runOf("y = " + sum, {{"skip", "[fuse_multiply_adds]"}});
    CHECK(plain.evaluated[Op::Fma] == 0);
    CHECK(plain.evaluated[Op::Mul] == 5);
}

TEST_CASE("fuse_multiply_adds adds the terms of a sum of products with one rounding each") {
    const Stages stages({"a: f32[n]; b: f32[n]", "y = sum(a * b)", "n: 5"}, cpu());
    CHECK(stages.before("fuse_multiply_adds").evaluated[Op::Fma] == 0);
    CHECK(stages.after("fuse_multiply_adds").evaluated[Op::Fma] == 5);
}

TEST_CASE("a product that anything else can see keeps its own rounding") {
    CHECK(runOf(GENERATE("v = a * b; y = (v + c) / v", "y = a * 0.3 - a.amax() * 0.3")).evaluated[Op::Fma] == 0);
}

TEST_CASE("fuse_multiply_adds leaves integers alone") {
    const Stages stages({"a: i32[n]; b: i32[n]", "y = a * b + a", "n: 5"}, cpu());
    CHECK(stages.after("fuse_multiply_adds").evaluated[Op::Fma] == 0);
}
