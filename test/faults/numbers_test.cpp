// Numbers that must be PyTorch's, or Python's. The expected values are theirs.
#include "program/program.hpp"
#include "support/run.hpp"

#include <catch2/catch.hpp>
#include <fmt/format.h>

#include <cmath>
#include <limits>

namespace tileroll::test {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr DataType f32 = DataType::F32;

Case caseOf(std::string_view inputs, std::string_view statements, std::string_view outputs = "y") {
    return Case(fmt::format("inputs: {{{}}}\ncompute: |\n  {}\noutputs: [{}]\n", inputs, statements, outputs));
}

} // namespace

TEST_CASE("a norm whose order is an input is the norm of that order", "[numbers]") {
    Case c = caseOf("x: 'f32[R, n]', p: float", "y = x.norm(p, 1)");
    c.input("x", tensorOf(f32, {2, 5}, {3, -4, 0, 0, 0, -2, 1, 2, 4, -12}));
    const std::vector<std::pair<double, Values>> exact{
        {infinity, {4, 12}}, {-infinity, {0, 1}}, {0, {2, 5}}, {1, {7, 21}}, {2, {5, 13}}};
    for (const Target& target : hostTargets()) {
        const Kernel kernel = c.kernel(target);
        const auto norms = [&](double order) {
            HostArguments inputs = c.inputs();
            inputs.scalars["p"] = {order};
            return run(kernel, inputs).values("y");
        };
        for (const auto& [order, expected] : exact)
            CHECK(norms(order) == expected);
        CHECK(norms(3)[0] == Approx(std::cbrt(91)));
        CHECK(norms(-1)[0] == 0);
    }
}

TEST_CASE("an exponent of a half is a root, whether it is a constant or an input", "[numbers]") {
    Case c = caseOf("x: 'f32[n]', p: float", "y = stack([x ** p, x ** 0.5, x ** -p, x ** -0.5])");
    c.input("x", tensorOf(f32, {2}, {-0.0, -infinity})).scalar("p", 0.5);
    for (const Target& target : hostTargets()) {
        const Values y = c.run(target).values("y");
        CHECK((std::signbit(y[0]) && std::signbit(y[2]) && y[4] == -infinity && y[6] == -infinity));
        CHECK((std::isnan(y[1]) && std::isnan(y[3]) && std::isnan(y[5]) && std::isnan(y[7])));
    }
}

TEST_CASE("a number is rounded to the type of the tensor that it is compared with", "[numbers]") {
    const DataType type = GENERATE(DataType::BF16, DataType::F16);
    Case c = caseOf(fmt::format("x: '{}[n]', a: float, k: int", nameOf(type)),
                    "y = stack([x == 0.3, x != a, x > 0.2, x >= 0.7, 0.7 > x, x <= a, x.eq(k), x == 2049], 1)");
    c.input("x", tensorOf(type, {4}, {0.3, 0.2, 0.7, 2048})).scalar("a", 0.3).scalar("k", std::int64_t{2049});
    for (const Target& target : hostTargets())
        CHECK(c.check(target).values("y") == Values{1, 0, 1, 0, 1, 1, 0, 0, //
                                                    0, 1, 0, 0, 1, 1, 0, 0, //
                                                    0, 1, 1, 1, 0, 0, 0, 0, //
                                                    0, 1, 1, 1, 0, 0, 1, 1});
}

TEST_CASE("a number that takes the place of narrow elements is rounded, unless it is out of range", "[numbers]") {
    Case c = caseOf("x: 'bf16[1]', h: 'f16[1]', e: 'f8e4m3[1]', a: float",
                    "z = x.clone(); z[0] = a; m = x > 0\n"
                    "  y = cat([x.clamp(max=0.3), x.clamp(max=a), where(m, 0.3, x), where(~m, x, a), z,\n"
                    "           x.masked_fill(m, 0.3), pad(x, (1, -1), value=0.3)]).float()\n"
                    "  far = cat([h.masked_fill(m, -1e9), (h * 0).clamp(min=2.0 ** -40), h * 0.3]).float()\n"
                    "  same = cat([e == 0.3, e == a, h < 1e5, h * 0 >= 1e-9])",
                    "y, far, same");
    c.input("x", tensorOf(DataType::BF16, {1}, {1})).input("h", tensorOf(DataType::F16, {1}, {1}));
    c.input("e", tensorOf(DataType::F8E4M3, {1}, {0.3})).scalar("a", 0.3);
    for (const Target& target : hostTargets()) {
        const Outcome outcome = c.check(target);
        CHECK(outcome.values("y") == Values(7, 0.30078125));
        CHECK(outcome.values("far") == Values{-1e9, 0x1p-40, 0.3F});
        CHECK(outcome.values("same") == Values(4, 1));
    }
}

TEST_CASE("the variance of equal values is 0, along any axes", "[numbers]") {
    Case c = caseOf("x: 'f32[A, B]', p: 'f32[*S]'",
                    "y = cat([x.var(1), x.T.std(0, correction=0), x[1].var(False)[None], p.var()[None]])");
    Values values;
    for (const double value : {1e10, 1e30, -3e38, 0.1})
        values.insert(values.end(), 1000, value);
    c.input("x", tensorOf(f32, {4, 1000}, values)).input("p", tensorOf(f32, {7, 300, 41}, Values(7 * 300 * 41, 1e30)));
    for (const Target& target : hostTargets())
        CHECK(c.run(target).values("y") == Values(10, 0));
}

TEST_CASE("a variance is accurate beside a large mean, an outlier and the largest floats", "[numbers]") {
    constexpr std::int64_t length = 1000;
    Values values(4 * length, 1);
    for (std::int64_t i = 0; i < length; ++i)
        values[i] = 0x1p33 + (i % 2 == 0 ? 0 : 1024);
    values[length] = 1e6 + 1;
    values[2 * length] = 3e38;
    values[2 * length + 1] = -3e38;
    values[3 * length + 5] = infinity;
    Case c = caseOf("x: 'f32[A, B]'", "y = x.var(1, correction=0)");
    c.input("x", tensorOf(f32, {4, length}, values));
    for (const Target& target : hostTargets()) {
        const Values y = c.check(target).values("y");
        CHECK(y[0] == 512 * 512);
        CHECK(y[1] == Approx(0.999e9).epsilon(1e-5));
        CHECK(y[2] == infinity);
        CHECK(std::isnan(y[3]));
    }
}

TEST_CASE("the functions of math give Python's values", "[numbers]") {
    Case c = caseOf("k: int", "y = tensor([math.pow(2, -k), math.pow(10, 20), math.pow(-inf, 0.5), 0.1 ** 6,\n"
                              "    math.remainder(5, k), math.remainder(7, 2), math.remainder(k + 2, 2),\n"
                              "    math.remainder(-5.5, -k), math.remainder(k, inf), remainder(5, k)], dtype=f64)");
    c.scalar("k", std::int64_t{3});
    for (const Target& target : hostTargets())
        CHECK(c.check(target).values("y") ==
              Values{0.125, 1e20, infinity, 1.0000000000000004e-06, -1, -1, 1, 0.5, 3, 2});
}

TEST_CASE("whole powers are within 4 ulp", "[numbers]") {
    constexpr int count = 1 << 17;
    Values values;
    for (int i = 0; i < count; ++i)
        values.push_back(1 + (61 * i + 7) * 0x1p-23);
    Case c = caseOf("x: 'f32[n]'", "y = stack([x ** 5, x ** 6, x ** 7, x ** 8])");
    c.input("x", tensorOf(f32, {count}, values));
    for (const Target& target : hostTargets()) {
        const Values y = c.run(target).values("y");
        double worst = 0;
        for (std::size_t i = 0; i < y.size(); ++i) {
            const double exact = std::pow(values[i % count], 5 + i / count);
            worst = std::max(worst, std::abs(y[i] - exact) / std::ldexp(1, std::ilogb(exact) - 23));
        }
        CHECK(worst <= 4);
    }
}

TEST_CASE("round takes decimals", "[numbers]") {
    Case c = caseOf("x: 'f32[n]', k: int", "y = cat([x.round(decimals=1), round(x, decimals=k), x.round(decimals=0)])");
    c.input("x", tensorOf(f32, {3}, {1.25, -2.675, 1250})).scalar("k", std::int64_t{-2});
    for (const Target& target : hostTargets())
        CHECK(c.check(target).values("y") == Values{1.2F, -2.7F, 1250, 0, 0, 1200, 1, -3, 1250});
}

TEST_CASE("a slice may end at the largest integer", "[numbers]") {
    Case c = caseOf("x: 'f32[A, B]', end: int",
                    "most = 9223372036854775807; z = x.clone(); z[1:most, 1:end] = 0\n"
                    "  y = cat([x[0:most, 1:most].flatten(), x[1:end, :end].flatten(), x[most:].flatten(),\n"
                    "           x[-most - 1:2 ** 63 - 1, 0], x[0, most:-most - 1:-1], z[1]])");
    c.input("x", tensorOf(f32, {2, 3}, {1, 2, 3, 4, 5, 6})).scalar("end", std::numeric_limits<std::int64_t>::max());
    for (const Target& target : hostTargets())
        CHECK(c.check(target).values("y") == Values{2, 3, 5, 6, 4, 5, 6, 1, 4, 3, 2, 1, 4, 0, 0});
}

TEST_CASE("a seed may have all 64 bits", "[numbers]") {
    const auto rounding = [](std::string_view seed) {
        return fmt::format("x.to(bf16, rounding='stochastic', seed={})", seed);
    };
    Case c = caseOf("x: 'f32[n]', s: int = 9223372036854775809",
                    fmt::format("a = {}; b = {}; c = {}; d = {}", rounding("9223372036854775809"),
                                rounding("0x8000000000000001"), rounding("s"), rounding("1")),
                    "a, b, c, d");
    c.input("x", randomTensor(f32, {64}));
    CHECK(c.program().ir().scalars.front().isSeed);
    for (const Target& target : hostTargets()) {
        const Outcome outcome = c.check(target);
        CHECK(outcome.values("a") == outcome.values("b"));
        CHECK(outcome.values("a") == outcome.values("c"));
        CHECK(outcome.values("a") != outcome.values("d"));
    }
    CHECK_THROWS_WITH(caseOf("x: 'f32[n]', s: int = 9223372036854775809", "y = x * s"), Catch::Contains("only a seed"));
}

TEST_CASE("a tensor of shape [0] joins any other, and only its type counts", "[numbers]") {
    Case c = caseOf("x: 'bf16[A, B]'",
                    "y = cat([zeros(0), x, tensor([]), x], 1); z = cat([x, zeros(0, dtype=bf16)], -1)\n"
                    "  none = cat([zeros(0), zeros(0)], 3)",
                    "y, z, none");
    c.input("x", tensorOf(DataType::BF16, {2, 1}, {1, 2}));
    for (const Target& target : hostTargets()) {
        const Outcome outcome = c.check(target);
        CHECK(outcome.values("y") == Values{1, 1, 2, 2});
        CHECK(outcome.tensor("y").type == f32);
        CHECK(outcome.tensor("z").type == DataType::BF16);
        CHECK(outcome.tensor("none").shape == Shape{0});
    }
}

} // namespace tileroll::test
