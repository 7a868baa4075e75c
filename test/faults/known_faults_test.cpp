// Faults that kernels of this kind are prone to. Kernels cost time to compile, so many cases share one.
#include "support/run.hpp"

#include <catch2/catch.hpp>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

namespace tileroll::test {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double nan = std::numeric_limits<double>::quiet_NaN();
constexpr DataType f32 = DataType::F32;

constexpr const char* doubleInPlace = R"(
inputs:
  x: list f32[n]
compute: |
  x = 2 * x + 1
outputs: [x]
)";

constexpr const char* sumPerItem = R"(
inputs:
  x: list f32[n]
compute: |
  sums = stack(sum(x))
  tops = stack(amax(x))
outputs: [sums, tops]
)";

constexpr const char* addAndFlatten = R"(
inputs:
  p: list f32|bf16|i8[*S]
  g: list f32[*S]
compute: |
  y = p + g
  flat = g.flatten()
outputs: [y, flat]
)";

constexpr const char* transposeList = R"(
inputs:
  x: list f32[M, N]
compute: |
  y = x.T
outputs: [y]
)";

Values countFrom(double first, std::int64_t count) {
    Values values(count);
    std::iota(values.begin(), values.end(), first);
    return values;
}

Tensor counting(const Shape& shape, double first = 1) {
    return tensorOf(f32, shape, countFrom(first, byteCount(shape, 1)));
}

Tensor dirty(DataType type, Shape shape) {
    const Tensor tensor = Tensor::allocate(type, std::move(shape));
    std::memset(tensor.data, 0x5B, byteCount(tensor));
    return tensor;
}

HostArguments argumentsOf(const std::map<std::string, std::vector<Tensor>>& tensors) {
    HostArguments arguments;
    for (const auto& [name, items] : tensors) {
        arguments.tensors.try_emplace(name);
        for (const Tensor& item : items)
            arguments.add(name, item);
    }
    return arguments;
}

/// Runs `doubleInPlace`, where an element that is skipped or visited twice shows.
Outcome checkUpdatedOnce(const Kernel& kernel, const Shape& sizes) {
    std::vector<Tensor> items;
    for (const std::int64_t size : sizes)
        items.push_back(counting({size}));
    const Outcome outcome = run(kernel, argumentsOf({{"x", items}}));
    for (std::size_t item = 0; item < sizes.size(); ++item) {
        Values expected = countFrom(1, sizes[item]);
        for (double& value : expected)
            value = 2 * value + 1;
        INFO("item " << item);
        CHECK((outcome.values("x", item) == expected));
    }
    return outcome;
}

Target anyTarget() {
    const Target target = GENERATE(cpu(), emulate());
    UNSCOPED_INFO("on " << (target.kind == Target::Kind::Cpu ? "cpu" : "emulate"));
    return target;
}

} // namespace

TEST_CASE("empty items and tails leave every element updated once") {
    const Kernel kernel = Case(doubleInPlace).kernel(anyTarget());
    checkUpdatedOnce(kernel, {5, 3000, 0});
    checkUpdatedOnce(kernel, {1, 2, 3, 5, 7, 9, 15, 17, 63, 65, 1023, 1025, 4099});

    Shape sparse(700, 0);
    sparse[0] = sparse[331] = sparse[332] = sparse[698] = 37;
    checkUpdatedOnce(kernel, sparse);

    for (const Shape& nothing : {Shape(300, 0), Shape{}}) {
        const Outcome outcome = checkUpdatedOnce(kernel, nothing);
        CHECK(outcome.launches == 0);
        CHECK(outcome.tiles == 0);
    }
}

TEST_CASE("every tile is visited once, whether or not the workgroups divide them") {
    const Target target = anyTarget();
    for (const auto& [tiles, workgroups] : {std::pair{10, "4"}, std::pair{3, "64"}}) {
        const Kernel kernel = Case(doubleInPlace).schedule("workgroups", workgroups).kernel(target);
        const Outcome outcome = checkUpdatedOnce(kernel, Shape(tiles, 100));
        CHECK(outcome.tiles == tiles);
        CHECK(outcome.workgroups <= std::min(tiles, std::stoi(workgroups)));
        checkUpdatedOnce(kernel, {70001, 100});
    }
}

TEST_CASE("one workgroup transposes tile after tile, also with rows at odd distances") {
    Case c(transposeList);
    c.schedule("workgroups", "1").input("x", counting({130, 200})).input("x", counting({7, 1185}));
    c.input("x", viewOf(counting({9 * 1185}), {9, 64}, {1185, 1}));
    CHECK(c.check(anyTarget()).tiles > 3);
}

TEST_CASE("each item's result has its own slot, with waves of either size") {
    const Target target = GENERATE(cpu(), emulate("gfx90a"), emulate("gfx1100"));
    const Tensor empty = counting({0});
    const Tensor lowest = tensorOf(f32, {300}, Values(300, -infinity));
    const Outcome outcome = run(Case(sumPerItem).kernel(target),
                                argumentsOf({{"x", {empty, counting({256}), empty, counting({3}), lowest}}}));
    CHECK(outcome.values("sums") == Values{0, 32896, 0, 6, -infinity});
    CHECK(outcome.values("tops") == Values{-infinity, 256, -infinity, 3, -infinity});
}

TEST_CASE("a long sum ends with more workgroups than can be resident") {
    // The emulator runs workgroups one after another, so one that waited for a later one would never end.
    Case c(sumPerItem);
    c.schedule("workgroups", "100000").input("x", viewOf(counting({1}), {600000}, {0}));
    CHECK(c.run(anyTarget()).values("sums") == Values{600000});
}

TEST_CASE("elements pair by logical index, whatever their types and strides") {
    const Kernel kernel = Case(addAndFlatten).kernel(anyTarget());
    const auto add = [&](const Tensor& p, const Tensor& g) {
        Outcome outcome;
        CHECK(faultsOf(kernel, argumentsOf({{"p", {p}}, {"g", {g}}}), &outcome) == std::string());
        return outcome;
    };

    const Tensor g = counting({2}, 10);
    const std::vector<Tensor> mixed = {tensorOf(DataType::BF16, {2}, {1.5, 2}), tensorOf(f32, {2}, {0.25, 3}),
                                       tensorOf(DataType::I8, {2}, {-7, 100})};
    const Outcome types = run(kernel, argumentsOf({{"p", mixed}, {"g", {g, g, g}}}));
    CHECK(types.values("y", 0) == Values{11.5, 13});
    CHECK(types.values("y", 1) == Values{10.25, 14});
    CHECK(types.values("y", 2) == Values{3, 111});

    const Tensor channelsLast = viewOf(counting({6}), {1, 2, 1, 3}, {6, 1, 6, 2});
    CHECK(add(channelsLast, counting({1, 2, 1, 3}, 100)).values("y") == Values{101, 104, 107, 105, 108, 111});

    const Tensor storage = counting({9 * 1185});
    add(viewOf(storage, {9, 64}, {1185, 1}), counting({9, 64}));
    add(viewOf(storage, {4096}, {1}), counting({4096}));
    add(viewOf(storage, {4096}, {1}, 1), counting({4096}));

    CHECK(add(counting({2, 3}), viewOf(storage, {2, 3}, {0, 1})).values("flat") == Values{1, 2, 3, 1, 2, 3});
    CHECK(add(counting({2, 3}), viewOf(storage, {2, 3}, {-3, -1}, 5)).values("flat") == Values{6, 5, 4, 3, 2, 1});
}

TEST_CASE("in place, all reads come before all writes") {
    Case c(R"(
inputs:
  x: f32[n]
  y: f32[n]
compute: |
  x = x.flip(0)
  y[1:] = y[:-1]
outputs: [x, y]
)");
    const std::int64_t n = 70001;
    const Outcome outcome = c.input("x", counting({n})).input("y", counting({n})).run(anyTarget());
    Values flipped = countFrom(1, n);
    std::ranges::reverse(flipped);
    Values shifted = countFrom(0, n);
    shifted[0] = 1;
    CHECK((outcome.values("x") == flipped));
    CHECK((outcome.values("y") == shifted));
}

TEST_CASE("an output that overlaps an argument or itself is refused before any write") {
    const Kernel kernel = Case(transposeList).kernel(anyTarget());
    const Tensor storage = counting({64});
    const Tensor x = viewOf(storage, {4, 4}, {4, 1});
    const Tensor apart = viewOf(storage, {4, 4}, {4, 1}, 32);
    for (const Tensor& y : {x, viewOf(storage, {4, 4}, {4, 1}, 15), viewOf(storage, {4, 4}, {0, 1}, 32),
                            viewOf(storage, {4, 4}, {3, 1}, 32)})
        CHECK_THROWS_AS(kernel.plan(argumentsOf({{"x", {x}}, {"y", {y}}})), Error);
    CHECK_THROWS_AS(kernel.plan(argumentsOf({{"x", {x, x}}, {"y", {apart, apart}}})), Error);
    CHECK(valuesOf(storage) == countFrom(1, 64));
    CHECK_NOTHROW(kernel.plan(argumentsOf({{"x", {x}}, {"y", {apart}}})));
}

TEST_CASE("addresses and indices may pass 32 bits") {
    const Target target = anyTarget();
    const Kernel kernel = Case(R"(
inputs:
  x: f32[M, N]
compute: |
  y = x.flatten()[-5:]
  corner = x[-2:, -2:]
outputs: [y, corner]
)")
                              .kernel(target);

    // Tensors this large are never filled: only the pages that are touched take memory.
    const Outcome repeated = run(kernel, argumentsOf({{"x", {viewOf(counting({3}), {(1LL << 32) + 1, 3}, {0, 1})}}}));
    CHECK(repeated.values("y") == Values{2, 3, 1, 2, 3});
    CHECK(repeated.values("corner") == Values{2, 3, 2, 3});

    const std::int64_t rowsApart = (1LL << 28) + 4;
    const Tensor spread = viewOf(Tensor::allocate(f32, {2 * rowsApart + 3}), {3, 3}, {rowsApart, 1});
    for (std::int64_t k = 0; k < 9; ++k)
        static_cast<float*>(spread.data)[k / 3 * rowsApart + k % 3] = static_cast<float>(k);
    CHECK(run(kernel, argumentsOf({{"x", {spread}}})).values("y") == Values{4, 5, 6, 7, 8});

    const Kernel sums = Case(sumPerItem).kernel(target);
    const auto tilesFor = [&](std::int64_t size) {
        const Tensor x = viewOf(counting({1}), {size}, {0});
        return sums.plan(argumentsOf({{"x", {x}}, {"sums", {counting({1})}}, {"tops", {counting({1})}}})).tiles();
    };
    CHECK(tilesFor((1LL << 33) + 1) >= tilesFor(1LL << 24));
}

TEST_CASE("numbers follow the language's rules") {
    Case c(R"(
inputs:
  x: f32[n]
  y: f32[n]
  a: i32[2]
  b: i32[2]
  narrow: bf16[2]
  bytes: u8[3]
compute: |
  rectified = relu(x)
  larger = maximum(x, y)
  one = trunc(x / x)
  rounded = x.to(bf16)
  back = x.to(bf16).to(f32)
  small = x.to(f8e4m3)
  quotient = a // b
  remainder = a % b
  product = narrow[:1] * narrow[1:]
  ocp = bytes.view(f8e4m3).float()
  fnuz = bytes.view(f8e4m3fnuz).float()
outputs: [rectified, larger, one, rounded, back, small, quotient, remainder, product, ocp, fnuz]
)");
    c.input("x", tensorOf(f32, {10}, {nan, 1, 3.14, 1.00390625, 464, 465, -1000, 41, 1e-40, 3e38}));
    c.input("y", tensorOf(f32, {10}, {1, nan, 0, 0, 0, 0, 0, 0, 0, 0}));
    c.input("a", tensorOf(DataType::I32, {2}, {-7, 7})).input("b", tensorOf(DataType::I32, {2}, {2, -2}));
    c.input("narrow", tensorOf(DataType::BF16, {2}, {1.5, 1.0078125}));
    c.input("bytes", tensorOf(DataType::U8, {3}, {0x40, 0x7F, 0x80}));
    const Outcome outcome = c.run(anyTarget());
    const auto part = [&](const char* name, int first, int count) {
        const Values all = outcome.values(name);
        return Values(all.begin() + first, all.begin() + first + count);
    };

    CHECK(std::isnan(outcome.values("rectified")[0]));
    CHECK(std::isnan(outcome.values("larger")[0]));
    CHECK(std::isnan(outcome.values("larger")[1]));
    CHECK(part("one", 1, 9) == Values(9, 1));
    CHECK(outcome.values("rounded")[2] == 3.140625);
    CHECK(outcome.values("back")[3] == 1);
    CHECK(part("small", 4, 3) == Values{448, 448, -448});
    CHECK(outcome.integers("quotient") == Integers{-4, -4});
    CHECK(outcome.integers("remainder") == Integers{1, -1});
    CHECK(outcome.values("product") == Values{1.515625});

    const Values ocp = outcome.values("ocp");
    CHECK((ocp[0] == 2 && std::isnan(ocp[1]) && ocp[2] == 0 && std::signbit(ocp[2])));
    const Values fnuz = outcome.values("fnuz");
    CHECK((fnuz[0] == 1 && fnuz[1] == 240 && std::isnan(fnuz[2])));
}

TEST_CASE("a blocked layout's padding is zero, whatever the memory held and whatever is added") {
    Case c(R"(
inputs:
  x: f32[N, C, H, W]
compute: |
  plain = x
  biased = x + 3
  quantized = (x * 0 + 128).to(u8)
outputs: [plain, biased, quantized]
layouts: {plain: nChw16c, biased: nChw16c, quantized: nChw16c}
)");
    const Shape blocked = {1, 2, 9, 5, 16};
    c.input("x", counting({1, 17, 9, 5})).input("plain", dirty(f32, blocked)).input("biased", dirty(f32, blocked));
    const Outcome outcome = c.input("quantized", dirty(DataType::U8, blocked)).check(anyTarget());
    for (const char* name : {"plain", "biased", "quantized"}) {
        const Values values = outcome.values(name);
        for (std::size_t k = 0; k < values.size(); ++k)
            if (const bool isPadding = k >= values.size() / 2 && k % 16 != 0; isPadding != (values[k] == 0))
                FAIL(name << " holds " << values[k] << " at " << k);
    }
}

TEST_CASE("a product over nothing writes zeros") {
    const Kernel kernel = Case(R"(
inputs:
  a: list f32[M, K]
  b: list f32[K, N]
compute: |
  c = a @ b
outputs: [c]
)")
                              .kernel(anyTarget());
    const Tensor a = counting({3, 0});
    const Tensor b = counting({0, 5});
    const Outcome some = run(kernel, argumentsOf({{"a", {counting({1, 2}), a}}, {"b", {counting({2, 1}), b}}}));
    CHECK(some.values("c", 0) == Values{5});
    CHECK(some.values("c", 1) == Values(15, 0));
    const Outcome all = run(kernel, argumentsOf({{"a", {a, a}}, {"b", {b, b}}}));
    CHECK(all.values("c", 0) == Values(15, 0));
    CHECK(all.values("c", 1) == Values(15, 0));
}

TEST_CASE("a loop over a size on the device waits for that size, though no index uses it") {
    const Case c(R"(
inputs:
  counts: i32[E]
  x: bool[n]
compute: |
  one = x.amax(dim=0, keepdim=True)
  a = cat(softmax(split(one.float(), counts), dim=0))
  y = a + arange(1)
  z = cat(split(a, counts) + item_index) < tanh(one)
outputs: [y, z]
sample: {n: 2, E: 3, counts: {values: [0, 1, -1]}}
)");
    for (const Target& target : hostTargets())
        c.check(target);
}

TEST_CASE("each launch's partial results have room for the path that it takes, whatever another launch takes") {
    Case c(R"(
inputs:
  x: f32[n]
  z: f32[K, L]
compute: |
  y = (z * x.sum()).sum(1)
outputs: [y]
)");
    const Tensor strided = viewOf(counting({8}), {4}, {2});
    c.input("x", GENERATE(true, false) ? counting({4}) : strided);
    c.input("z", tensorOf(f32, {2, 20001}, Values(40002, 1)));
    const Outcome outcome = c.check(anyTarget());
    CHECK(outcome.launches == 2);
}

TEST_CASE("a float that went through an integer is never a negative zero") {
    Case c(R"(
inputs:
  x: f32[n]
compute: |
  y = x.to(i32).float()
  z = x.double().to(i64).double()
outputs: [y, z]
)");
    c.schedule("vector", GENERATE("1", "4"));
    const Outcome outcome = c.input("x", tensorOf(f32, {5}, Values(5, -0.5))).run(anyTarget());
    for (const char* name : {"y", "z"})
        CHECK(std::ranges::none_of(outcome.values(name), [](double value) { return std::signbit(value); }));
}

TEST_CASE("names stay names, and the kernel's name stays text") {
    Case c(R"(
name: "a */ \"b\" \\\n#error c"
inputs:
  float: f32[n]
  int: f32[n]
  half: f32[n]
  threadIdx: f32[n]
  größe: f32[n]
compute: |
  return_ = float + int * half - threadIdx * größe
  blockIdx = sum(return_)
outputs: [return_, blockIdx]
)");
    double first = 1;
    for (const char* name : {"float", "int", "half", "threadIdx", "größe"})
        c.input(name, counting({2}, first++));
    const Outcome outcome = c.run(anyTarget());
    CHECK(outcome.values("return_") == Values{-13, -16});
    CHECK(outcome.values("blockIdx") == Values{-29});
}

TEST_CASE("a constant index at either end of i64 is only out of range") {
    const std::string value = GENERATE("-inf", "inf", "-9.223372e18", "9.223372e18");
    Case c("inputs: {x: 'f32[N]'}\ncompute: |\n  i = full((2,), " + value +
           ").long()\n  read = x[i]\n  added = x.index_add(0, i, ones(2))\noutputs: [read, added]\n");
    const Outcome outcome = c.input("x", counting({3}, 1)).run(anyTarget());
    CHECK(outcome.values("read") == Values{0, 0});
    CHECK(outcome.values("added") == Values{1, 2, 3});
}

} // namespace tileroll::test
