#include "support/products.hpp"
#include "support/stages.hpp"

#include <catch2/catch.hpp>

using namespace tileroll;
using namespace tileroll::test;

namespace {

/// A row of `value` by a column of ones, which take no memory.
Values productOfConstants(double value, std::int64_t depth, const Target& target, const ScheduleKeys& schedule = {}) {
    Case c = Sketch{"a: f32[M, 1]; b: f32[1, N]; K: int", "y = a.expand(M, K) @ b.expand(K, N)", ""}.toCase();
    c.input("a", tensorOf(DataType::F32, {2, 1}, {value, value}))
        .input("b", tensorOf(DataType::F32, {1, 2}, {1, 1}))
        .scalar("K", depth);
    for (const auto& [key, setting] : schedule)
        c.schedule(key, setting);
    return c.run(target).values("y");
}

} // namespace

TEST_CASE("bound_product_chains keeps a deep product as accurate as a sum") {
    const ScheduleKeys schedule = GENERATE(ScheduleKeys{}, ScheduleKeys{{"stream_k", "true"}, {"workgroups", "3"}},
                                           ScheduleKeys{{"persistent", "false"}});
    for (const auto& [target, depth] : {std::pair{cpu(), 1'000'000}, {emulate("sm_90"), 20'000}})
        for (const double sum : productOfConstants(0.1, depth, target, schedule))
            CHECK(sum == Approx(depth * double(0.1F)).epsilon(1e-5));
}

TEST_CASE("bound_product_chains counts ones past 2^24, and passes an infinity on") {
    CHECK(productOfConstants(1, 20'000'000, cpu()) == Values(4, 2e7));
    CHECK(productOfConstants(INFINITY, 100'000, cpu()) == Values(4, INFINITY));
}

TEST_CASE("bound_product_chains touches no memory for a shallow product") {
    const auto totalsOf = [](const std::string& depth) {
        const Stages stages({"a: f32[M, K]; b: f32[K, N]", "y = a @ b", "M: 1, N: 1, K: " + depth}, cpu());
        return stages.after("bound_product_chains").stores("totals");
    };
    CHECK(totalsOf("300").empty());
    CHECK_FALSE(totalsOf("20000").empty());
}

TEST_CASE("bound_product_chains leaves integers alone") {
    const Stages stages({"a: i32[M, K]; b: i32[K, N]", "y = a @ b", "M: 1, N: 1, K: 9"}, cpu());
    CHECK_FALSE(stages.outcome("bound_product_chains").applies);
}
