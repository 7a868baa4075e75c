#include "support/stages.hpp"

#include <catch2/catch.hpp>

#include <algorithm>

using namespace tileroll;
using namespace tileroll::test;

namespace {

const std::string name = "keep_row_values";

/// For each element of 3 rows of 100.
std::int64_t expsTaken(const std::string& compute, ScheduleKeys schedule = {}) {
    schedule.emplace_back("vector", "1");
    return Stages({"x: f32[M, N]", compute, "M: 3, N: 100"}, cpu(), schedule).finished().evaluated.at(Op::Exp) / 300;
}

} // namespace

TEST_CASE("keep_row_values takes each exp of a softmax once") {
    CHECK(expsTaken("y = softmax(x, dim=1)", {{"skip", name}}) == 2);
    CHECK(expsTaken("y = softmax(x, dim=1)") == 1);
}

TEST_CASE("keep_row_values keeps apart the same function of other elements") {
    CHECK(expsTaken("y = exp(x.flip(1)) / sum(exp(x), dim=1, keepdim=True)") == 2);
}

TEST_CASE("keep_row_values stays within the schedule's stack") {
    CHECK(expsTaken("y = softmax(x, dim=1)", {{"shared_memory", "4096"}}) == 2);
}

TEST_CASE("the longest row that is kept, and the next, are right as compiled kernels in place") {
    Case c = Sketch{"y: f32[M, N]", "y = softmax(y, dim=1)", "M: 2"}.toCase();
    c.set("N", GENERATE("65536", "65537")).check(cpu());
}
