#include "support/stages.hpp"

#include <catch2/catch.hpp>

#include <cmath>

using namespace tileroll;
using namespace tileroll::test;

namespace {

constexpr std::int64_t longRow = 70'000;

Case rowCase(const std::string& compute, const Values& row) {
    Case c = Sketch{"x: f32[M, N]", compute, ""}.toCase();
    c.input("x", tensorOf(DataType::F32, {1, std::ssize(row)}, row));
    return c;
}

Values rowOf(const std::function<double(double)>& at) {
    Values row;
    for (std::int64_t i = 0; i < longRow; ++i)
        row.push_back(at(double(i)));
    return row;
}

} // namespace

TEST_CASE("two reductions of a long row become one launch") {
    const auto [compute, launches] = GENERATE(table<std::string, int>({
        {"y = logsumexp(x, 1)", 1},
        {"y = exp(x - x.amax(1, keepdim=True)).sum(1)", 1},
        {"y = softmax(x, 1)", 2},
        {"y = x.var(1)", 1},
        {"y = x.argmax(1)", 1},
        {"y = x.argmin(1)", 1},
    }));
    CAPTURE(compute);
    const Case c = rowCase(compute, rowOf([](double i) { return 5 * std::sin(i * i); }));
    for (const Target& target : hostTargets())
        CHECK(c.check(target).launches == launches);
}

TEST_CASE("the online softmax is accurate on a rising row, and keeps infinities and NaN") {
    const auto total = [](const Values& row) { return rowCase("y = logsumexp(x, 1)", row).run(cpu()).values("y")[0]; };
    constexpr double step = 0x1p-12;
    CHECK(total(rowOf([](double i) { return i * step; })) ==
          Approx(std::log(std::expm1(longRow * step) / std::expm1(step))).epsilon(2e-7));
    CHECK(total(Values(longRow, -INFINITY)) == -INFINITY);
    CHECK(total(rowOf([](double i) { return i == 50'000 ? 3 : -INFINITY; })) == 3);
    CHECK(total(rowOf([](double i) { return i == 9 || i == 50'000 ? INFINITY : 0; })) == INFINITY);
    CHECK(std::isnan(total(rowOf([](double i) { return i == 9 ? NAN : i; }))));
}

TEST_CASE("the variance in one pass loses nothing to a large mean") {
    const auto variance = [](const Values& row) {
        return rowCase("y = x.var(1, correction=0)", row).run(cpu()).values("y")[0];
    };
    CHECK(variance(Values(longRow, 1e30)) == 0);
    CHECK(variance(rowOf([](double i) { return 1e6 + 2 * std::fmod(i, 2); })) == Approx(1).epsilon(1e-5));
}

TEST_CASE("argmax in one pass gives the first of equals, and the first NaN") {
    for (const Target& target : hostTargets()) {
        const auto place = [&](const Values& row) {
            return rowCase("y = x.argmax(1)", row).run(target).integers("y")[0];
        };
        CHECK(place(Values(longRow, -INFINITY)) == 0);
        CHECK(place(rowOf([](double i) { return std::min(i, 40'001.0); })) == 40'001);
        CHECK(place(rowOf([](double i) { return i == 33'333 || i == 60'000 ? NAN : i; })) == 33'333);
    }
}
