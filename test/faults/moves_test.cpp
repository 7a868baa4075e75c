// Operations that only move elements keep every bit, and put each where its layout says.
#include "support/run.hpp"

#include <catch2/catch.hpp>
#include <fmt/format.h>

#include <cstring>
#include <numeric>

namespace tileroll::test {
namespace {

/// Every code of an 8-bit type; of a 16-bit one, NaNs of both signs and kinds among other numbers.
Tensor codes(DataType type) {
    const Tensor tensor = Tensor::allocate(type, {8, 32});
    for (int i = 0; i < 256; ++i) {
        const int bits = sizeOf(type) == 1 ? i : (i % 2 == 0 ? 0x7c00 : 0xfc00) + (i * 149 + i / 4) % 1024;
        std::memcpy(elementAt(tensor, i), &bits, static_cast<std::size_t>(sizeOf(type)));
    }
    return tensor;
}

Integers bitsOf(TensorView tensor) {
    tensor.type = sizeOf(tensor.type) == 1 ? DataType::U8 : DataType::I16;
    return integersOf(tensor);
}

Tensor asIntegers(Tensor tensor) {
    tensor.type = sizeOf(tensor.type) == 1 ? DataType::U8 : DataType::I16;
    return tensor;
}

} // namespace

TEST_CASE("moves keep the bits of narrow floats, as they keep those of integers", "[moves]") {
    using enum DataType;
    const DataType type = GENERATE(BF16, F16, F8E4M3, F8E5M2, F8E4M3FNUZ);
    CAPTURE(nameOf(type));
    // `where` gives f32 for 8-bit floats.
    const auto moving = [&](const Tensor& x) {
        Case c(fmt::format("inputs: {{x: '{}[R, C]', i: 'i32[3]'}}\n"
                           "compute: |\n"
                           "  z = x.clone(); z[1] = x[2]\n"
                           "  held = stack(unbind(x))[1:]\n"
                           "  y = cat([x[i], z, pad(x, (1, -1)), held, {}])\n"
                           "outputs: [y]\n"
                           "layouts: {{y: Ba24b}}\n",
                           nameOf(x.type), sizeOf(type) == 2 ? "where(arange(C) % 3 > 0, x, x.flip(0))" : "x.flip(1)"));
        c.input("x", x).input("i", tensorOf(I32, {3}, {7, 9, 0}));
        return c;
    };
    const Integers expected = bitsOf(moving(asIntegers(codes(type))).reference().tensor("y"));
    for (const Target& target : hostTargets())
        CHECK(bitsOf(moving(codes(type)).run(target).tensor("y")) == expected);
}

TEST_CASE("the part of a tensor that is not computed keeps its bits", "[moves]") {
    Case c("inputs: {x: 'bf16[R, C]', w: 'f32|f16[R, C]', i: 'i32[R]'}\n"
           "compute: |\n"
           "  y = cat([x, x * 2]); bits = x[i].view(i16); v = w[i].to(w.dtype)\n"
           "outputs: [y, bits, v]\n");
    const Integers given = bitsOf(codes(DataType::BF16));
    for (const Target& target : hostTargets()) {
        Case fresh = c;
        fresh.input("x", codes(DataType::BF16)).input("w", codes(DataType::F16));
        const Outcome outcome = fresh.input("i", tensorOf(DataType::I32, {8}, {0, 1, 2, 3, 4, 5, 6, 7})).run(target);
        const Integers joined = bitsOf(outcome.tensor("y"));
        CHECK(Integers(joined.begin(), joined.begin() + 256) == given);
        CHECK(outcome.integers("bits") == given);
        CHECK(bitsOf(outcome.tensor("v")) == given);
    }
}

TEST_CASE("a layout of more than 8 axes with its blocks is written and read back", "[moves]") {
    const std::string layouts = "layouts: {w: gOIdhw2o4i2o2i}\n";
    Case write("inputs: {x: 'f32[G, O, I, D, H, W]'}\ncompute: w = x\noutputs: [w]\n" + layouts);
    const Shape logical{2, 5, 9, 1, 2, 3};
    Values values(540);
    std::iota(values.begin(), values.end(), 1);
    write.input("x", tensorOf(DataType::F32, logical, values));
    for (const Target& target : hostTargets()) {
        const Outcome written = write.check(target);
        const Shape physical{2, 2, 2, 1, 2, 3, 2, 4, 2, 2};
        REQUIRE(written.tensor("w").shape == physical);
        // g = 1, o = 3, i = 5, h = 1, w = 2.
        CHECK(written.values("w")[(4 * 6 + 5) * 32 + 16 + 2 * 4 + 2 + 1] == 1 + ((5 + 3) * 9 + 5) * 6 + 5);

        Case read("inputs: {w: 'f32[G, 5, 9, D, H, W]'}\ncompute: y = w\noutputs: [y]\n" + layouts);
        read.input("w", tensorOf(DataType::F32, physical, written.values("w")));
        CHECK(read.check(target).values("y") == values);
    }
}

TEST_CASE("the named tags of oneDNN are their plain ones", "[moves]") {
    const auto [named, plain, shape] = GENERATE(table<std::string, std::string, std::string>({
        {"x", "a", "3"},
        {"nt", "ba", "2, 3"},
        {"ntc", "bac", "2, 3, 4"},
        {"ldnc", "abcd", "2, 3, 4, 5"},
        {"ldgoi", "abdec", "2, 3, 4, 5, 6"},
        {"ldgIO32i2o", "abdCE32c2e", "2, 1, 3, 2, 3"},
        {"OhwI24o", "Acdb24a", "2, 3, 4, 5"},
        {"gIOhw2i8o16i2o", "aBCde2c8b16c2b", "1, 17, 33, 1, 2"},
    }));
    const auto stored = [&, shape = shape](const std::string& tag) {
        return Case(fmt::format("inputs: {{x: 'f32[{}]'}}\ncompute: y = x\noutputs: [y]\nlayouts: {{y: {}}}\n", shape,
                                tag))
            .reference()
            .values("y");
    };
    CHECK(stored(named) == stored(plain));
}

} // namespace tileroll::test
