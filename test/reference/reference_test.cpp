#include "reference/numbers.hpp"
#include "reference/reference.hpp"
#include "support/run.hpp"

#include <catch2/catch.hpp>

#include <cmath>

using namespace tileroll;
using namespace tileroll::test;
using namespace tileroll::reference;
using Catch::Contains;
using enum DataType;

namespace {

constexpr double inf = std::numeric_limits<double>::infinity();

/// A description with the output y. `inputs` and `compute` have "; " between their lines.
Case describing(const std::string& inputs, const std::string& compute, const std::string& rest = "") {
    std::string text = "inputs:; " + inputs + "\ncompute: |; " + compute + "\noutputs: [y]\n";
    for (std::size_t at = 0; (at = text.find("; ")) != std::string::npos;)
        text.replace(at, 2, "\n  ");
    return Case(text + rest);
}

Tensor floats(const Values& values) {
    return tensorOf(F32, {std::ssize(values)}, values);
}

Verdict judge(const Case& c, const Tensor& y) {
    HostArguments results;
    results.add("y", y);
    return check(c.program().ir(), c.inputs(), results);
}

bool accepts(const std::string& compute, const Values& x, const Tensor& y) {
    return judge(describing("x: f32[n]", compute).input("x", floats(x)), y).passed();
}

double ulpsAbove(float value, int steps) {
    for (; steps > 0; --steps)
        value = std::nextafter(value, INFINITY);
    return value;
}

} // namespace

TEST_CASE("narrow floats have their documented values") {
    CHECK(roundTo(BF16, 3.14) == 3.140625);
    CHECK(roundTo(BF16, 1.00390625) == 1);
    CHECK(roundTo(F16, 65519.0) == 65504);
    CHECK(roundTo(F16, 65520.0) == inf);
    CHECK(roundTo(F8E4M3, 465.0) == 448);
    CHECK(roundTo(F8E5M2, -inf) == -57344);
    CHECK(floatFromBits(F8E4M3, 0x40) == 2);
    CHECK(std::isnan(floatFromBits(F8E4M3, 0x7F)));
    CHECK(floatFromBits(F8E4M3FNUZ, 0x7F) == 240);
    CHECK(std::isnan(floatFromBits(F8E4M3FNUZ, 0x80)));
    CHECK(floatFromBits(F8E5M2FNUZ, 0x01) == 0x1p-17);
    CHECK(!std::signbit(roundTo(F8E5M2FNUZ, -1e-9)));
    CHECK(truncateTo(I64, 1e19) == INT64_MAX);
    CHECK(truncateTo(U8, -0.9) == 0);
}

TEST_CASE("every finite pattern of a narrow float survives a round trip, and ties go to even") {
    for (const DataType type : {F16, BF16, F8E4M3, F8E5M2, F8E4M3FNUZ, F8E5M2FNUZ}) {
        int wrong = 0;
        for (std::uint64_t bits = 0; floatFromBits(type, bits) < largestOf(type); ++bits) {
            const double value = floatFromBits(type, bits);
            const double next = floatFromBits(type, bits + 1);
            const double middle = (value + next) / 2;
            wrong += bitsOfFloat(type, value) != bits || floatFromBits(type, bitsOfFloat(type, -next)) != -next ||
                     roundTo(type, middle) != (bits % 2 == 0 ? value : next) ||
                     roundTo(type, ulpsAbove(static_cast<float>(middle), 1)) != next ||
                     roundRandomlyTo(type, middle, 0x7FFFFFFF) != next ||
                     roundRandomlyTo(type, middle, 0x80000000) != value;
        }
        CHECK(wrong == 0);
    }
}

TEST_CASE("the interpreter reads any strides, and joins items") {
    const Tensor base = floats({1, 2, 3, 4, 5, 6});
    Case c = describing("x: list f32[M, 2]", "y = cat(x.T + 10 * item_index, dim=1)");
    c.input("x", viewOf(base, {2, 2}, {-1, 3}, 1))
        .input("x", viewOf(base, {0, 2}, {}))
        .input("x", viewOf(base, {1, 2}, {0, 0}));
    CHECK(c.reference().values("y") == Values{2, 1, 21, 5, 4, 21});
}

TEST_CASE("an output has the axes that its *S stands for") {
    const Outcome outcome =
        describing("x: list f32[*S, 2]", "y = sum(x, dim=-1)", "sample: {S: [[4, 3], []]}").reference();
    CHECK(outcome.tensor("y", 0).shape == test::Shape{4, 3});
    CHECK(outcome.tensor("y", 1).shape.empty());
}

TEST_CASE("a join of no items is empty") {
    const Case c = describing("x: list f32[n]", "y = sum(cat(x + 1)) + 5", "sample: {n: 3, items: 0}");
    CHECK(c.reference().values("y") == Values{5});
}

TEST_CASE("an f8e5m2 output rounds what was computed, and keeps an infinity that was moved") {
    Tensor x = tensorOf(U8, {2}, {0xFC, 0x3C});
    x.type = F8E5M2;
    CHECK(describing("x: f8e5m2[n]", "y = x; y[1:] = x[1:] * 1.2").input("x", x).reference().values("y") ==
          Values{-inf, 1.25});
}

TEST_CASE("the interpreter follows the language's rules for integers, gathers and splits") {
    Case division = describing("a: i32[n]; b: i32[n]", "y = stack([a // b, a % b, a << b])");
    division.input("a", tensorOf(I32, {3}, {-7, 5, INT32_MIN})).input("b", tensorOf(I32, {3}, {2, 0, -1}));
    CHECK(division.reference().integers("y") == Integers{-4, 0, INT32_MIN, 1, 0, 0, -28, 5, 0});

    Case gather = describing("x: f32[n]; i: i64[m]", "y = x[i]");
    gather.input("x", floats({5, 6})).input("i", tensorOf(I64, {4}, {1, -1, 2, 0}));
    CHECK(gather.reference().values("y") == Values{6, 0, 0, 5});

    Case split = describing("x: f32[n]; counts: i32[E]", "y = stack(sum(split(x, counts)))");
    split.input("x", floats({1, 2, 4, 8})).input("counts", tensorOf(I32, {4}, {1, -3, 2, 9}));
    CHECK(split.reference().values("y") == Values{1, 0, 6, 8});

    Case product = describing("a: f32[B, 1, 2]; b: f32[B, 2, 2]", "y = a @ b");
    product.input("a", tensorOf(F32, {2, 1, 2}, {1, 2, 3, 4}))
        .input("b", tensorOf(F32, {2, 2, 2}, {1, 2, 3, 4, 5, 6, 7, 8}));
    CHECK(product.reference().values("y") == Values{7, 10, 43, 50});
    CHECK(countMultiplyAdds(product.program().ir(), product.inputs()) == 8);
}

TEST_CASE("the check is exact for moves, casts and correctly rounded operations") {
    CHECK(accepts("y = x.flip(0)", {NAN, -0.0, 1}, floats({1, -0.0, NAN})));
    CHECK_FALSE(accepts("y = x.flip(0)", {-0.0}, floats({0})));
    CHECK_FALSE(accepts("y = x.flip(0)", {1}, floats({NAN})));
    CHECK_FALSE(accepts("y = x.flip(0)", {1}, floats({1, 1})));
    CHECK_FALSE(accepts("y = x / 3", {1}, floats({ulpsAbove(1 / 3.0F, 1)})));
    CHECK_FALSE(accepts("y = x.to(bf16)", {1.00390625}, tensorOf(BF16, {1}, {1.0078125})));
    CHECK_FALSE(accepts("y = round(x)", {2.5}, floats({3})));
    CHECK_FALSE(accepts("y = sum(x)", Values(100000, 1), tensorOf(F32, {}, {99999})));
    const Verdict verdict = judge(describing("x: f32[n]", "y = x + 1").input("x", floats({1, 2})), floats({2, 4}));
    CHECK_THAT(verdict.faults.at(0), Contains("1 of 2") && Contains("at [1] it is 4, expected 3"));
}

TEST_CASE("the check tolerates the errors that the language allows, and no more") {
    const float x = 1 + 0x1p-12F;
    CHECK(accepts("y = x * x - 1", {x}, floats({0x1p-11})));
    CHECK(accepts("y = x * x - 1", {x}, floats({0x1p-11 + 0x1p-24})));
    CHECK_FALSE(accepts("y = x * x - 1", {x}, floats({0x1p-11 + 0x1p-22})));

    CHECK(accepts("y = exp(x)", {1}, floats({ulpsAbove(std::exp(1.0F), 4)})));
    CHECK_FALSE(accepts("y = exp(x)", {1}, floats({ulpsAbove(std::exp(1.0F), 12)})));

    CHECK(accepts("y = floor(log(exp(x))).int()", {3, 3, 3.5}, tensorOf(I32, {3}, {2, 3, 3})));
    CHECK_FALSE(accepts("y = floor(log(exp(x))).int()", {3.5}, tensorOf(I32, {1}, {2})));

    CHECK(accepts("y = sum(x)", {1e8, 0.5, -1e8}, tensorOf(F32, {}, {0})));
    CHECK(accepts("y = sum(x)", {1e8, 0.5, -1e8}, tensorOf(F32, {}, {0.5})));
    Values terms(1000, 0.1);
    CHECK_FALSE(accepts("y = sum(x)", terms, tensorOf(F32, {}, {99.9})));
}

TEST_CASE("the check says how many elements it could not judge") {
    const Verdict verdict =
        judge(describing("x: f32[n]", "y = sqrt(log(exp(x)) - 2)").input("x", floats({2, 6})), floats({7, 2}));
    CHECK(verdict.passed());
    CHECK(verdict.unjudged == 1);
}

TEST_CASE("a check that could judge nothing does not pass") {
    CHECK_FALSE(accepts("y = softmax(x * 0.3, 0)", {1e11, 0}, floats({NAN, NAN})));
    CHECK(accepts("y = softmax(x * 0.3, 0)", {1e11, 0}, floats({1, 0})));
}

TEST_CASE("on every example, the check accepts the interpreter's result and finds one wrong element") {
    for (const std::string& path : examples()) {
        INFO(path);
        const Case c = Case::example(path);
        const HostArguments inputs = c.inputs();
        const HostArguments results = reference::run(c.program().ir(), inputs);
        std::size_t spoilt = 0;
        for (const auto& [name, tensors] : results.tensors) {
            const auto full = std::ranges::find_if(tensors, [](const TensorView& t) { return elementCount(t) > 0; });
            REQUIRE(full != tensors.end());
            const double value = loadReal(full->type, full->data);
            storeReal(full->type, full->data, value == 0 || !std::isfinite(value) ? 100 : 0);
            ++spoilt;
        }
        const Verdict verdict = check(c.program().ir(), inputs, results);
        CHECK(verdict.faults.size() == std::min<std::size_t>(spoilt, 8));
        for (const std::string& fault : verdict.faults)
            CHECK_THAT(fault, Contains("has 1 of"));
        CHECK(verdict.unjudged * 1000 <= verdict.elements);
    }
}

TEST_CASE("sample data is seeded, keeps to its range, and says what it lacks") {
    Case c =
        describing("x: list i32[n]; a: list float", "y = x * a", "sample: {n: [500, 0], a: 2, x: {min: 3, max: 4}}");
    const Values first = valuesOf(c.inputs().tensors.at("x")[0]);
    CHECK(std::ranges::min(first) == 3);
    CHECK(std::ranges::max(first) == 4);
    CHECK(valuesOf(c.inputs().tensors.at("x")[0]) == first);
    c.seed = 1;
    CHECK(valuesOf(c.inputs().tensors.at("x")[0]) != first);

    CHECK_THROWS_WITH(describing("x: f32[*S, n]; a: float", "y = x * a").inputs(), Contains("S, a, n"));
    CHECK_THROWS_WITH(describing("x: f32[n]", "y = x", "sample: {n: 3, x: {values: [1]}}").inputs(),
                      Contains("1 values"));
    CHECK_THROWS_WITH(describing("x: list f32[n]", "y = x", "sample: {n: 1000000000, items: 100000}").inputs(),
                      Contains("GiB"));
}

TEST_CASE("sample values are in logical order, and unbind sets the number of items") {
    const Case blocked = describing("x: f32[C, W]", "y = x",
                                    "layouts: {x: Ab2a}\nsample: {C: 3, W: 2, x: {values: [1, 2, 3, 4, 5, 6]}}");
    CHECK(blocked.reference().values("y") == Values{1, 2, 3, 4, 5, 6});
    const Case unbound = describing("x: list f32[n]; w: f32[E, n]", "y = x * unbind(w)", "sample: {n: 2, E: 3}");
    CHECK(unbound.reference().arguments.tensors.at("y").size() == 3);
    CHECK(describing("x: list f32[n]", "y = unbind(cat(x))", "sample: {n: 1}").reference().values("y").size() == 1);
}
