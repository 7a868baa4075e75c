#include "support/run.hpp"

#include <catch2/catch.hpp>

namespace tileroll::test {

TEST_CASE("an f32 sum of a hundred million values stays within 1e-5", "[sums]") {
    Case c("inputs:\n  x: f32[1]\n  n: int\ncompute: |\n  total = sum(x.expand(n))\noutputs: [total]\n");
    c.input("x", tensorOf(DataType::F32, {1}, {0.1})).scalar("n", std::int64_t{100'000'000});
    CHECK(c.run(cpu()).values("total").front() == Approx(1e8 * double(0.1F)).epsilon(1e-5));
}

TEST_CASE("columns that fill one vector and part of another are all summed", "[sums]") {
    Case c("inputs:\n  x: f32[M, 3]\ncompute: |\n  totals = sum(x, dim=0)\noutputs: [totals]\nsample: {M: 7}\n");
    c.schedule("vector", "2").check(cpu());
}

TEST_CASE("a long sum of equal terms stays accurate, whichever way its row runs", "[sums]") {
    const auto [compute, sizes] = GENERATE(table<std::string, std::string>({
        {"y = x - x.mean(0)", "A: 65536, B: 1, C: 3"},
        {"y = x - x.mean(0)", "A: 20000, B: 1, C: 128"},
        {"y = x - x.mean((0, 2), keepdim=True)", "A: 30000, B: 2, C: 2"},
        {"y = x.sum((0, 2))", "A: 30000, B: 2, C: 1"},
    }));
    CAPTURE(compute, sizes);
    const Case c("inputs:\n  x: f32[A, B, C]\ncompute: |\n  " + compute + "\noutputs: [y]\nsample: {" + sizes +
                 ", x: {min: 0.7, max: 0.7}}\n");
    for (const Target& target : hostTargets())
        c.check(target);
}

} // namespace tileroll::test
