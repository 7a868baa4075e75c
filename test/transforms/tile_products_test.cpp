#include "support/products.hpp"
#include "support/stages.hpp"

#include <catch2/catch.hpp>

using namespace tileroll;
using namespace tileroll::test;

namespace {

// The first item can take vectors, and the second cannot.
constexpr std::string_view twoItems = "M: [80, 9], N: [48, 21], K: [144, 35]";

} // namespace

TEST_CASE("tile_products multiplies with each target's instruction") {
    const auto [architecture, type, instruction] =
        GENERATE(table<std::string, std::string, std::string>({{"sm_90", "bf16", "mma_16x8x16("},
                                                               {"gfx90a", "f8e4m3", "mfma_16x16x16("},
                                                               {"gfx90a", "f32", "mfma_16x16x4("},
                                                               {"gfx942", "i8", "mfma_16x16x32("},
                                                               {"sm_90", "i8", "mma_16x8x32("},
                                                               {"gfx1100", "f16", "wmma_16x16x16("},
                                                               {"gfx1100", "i8", "wmma_16x16x16("},
                                                               {"gfx1200", "bf16", "wmma_16x16x16("},
                                                               {"gfx1030", "f16", "fma("}}));
    CAPTURE(architecture, type);
    const Case c = productOf(type + "[M, K]", type + "[K, N]", "a @ b", twoItems);
    CHECK_THAT(kernelText(c, emulate(architecture)), Catch::Contains(instruction));
    CHECK(c.check(emulate(architecture)).launches == 1);
}

TEST_CASE("tile_products reads factors that lie the other way") {
    const Case c = productOf("f16[K, M]", "f16[N, K]", "a.T @ b.T", twoItems);
    c.check(emulate("sm_90"));
    c.check(cpu());
}

TEST_CASE("tile_products adds nothing past the depth, whatever a factor makes of zero") {
    const Case c = productOf("f32[M, K]", "f32[K, N]", "((a + 1) @ (1 / b)).T",
                             "M: [3, 20], N: [19, 5], K: [7, 1], "
                             "b: {min: 1, max: 2}");
    for (const Target& target : hostTargets())
        c.check(target);
}

TEST_CASE("tile_products covers several tiles and blocks, with many rows or few") {
    const std::string type = GENERATE("f32", "f64");
    const bool transposed = type == "f64";
    productOf(type + "[M, K]", type + (transposed ? "[N, K]" : "[K, N]"), transposed ? "a @ b.T" : "a @ b",
              "M: [1, 16, 17, 45, 0, 5], N: [70, 33, 32, 37, 4, 6], K: [53, 48, 7, 50, 3, 0]")
        .schedule("tile", "[30, 32, 24]")
        .check(cpu());
}

TEST_CASE("tile_products takes batch axes and any strides") {
    Case c = productOf("f32[B, M, K]", "f32[B, K, N]", "a @ b", "");
    c.input("a", viewOf(randomTensor(DataType::F32, {1000}), {2, 20, 7}, {1, 40, 3}, 1));
    c.input("b", viewOf(randomTensor(DataType::F32, {1000}, 1), {2, 7, 9}, {0, -20, 2}, 500));
    c.check(cpu());
}

TEST_CASE("tile_products takes the tiles of sizes on the device, and no others") {
    Case c = Case::example("matmul/experts.yaml");
    c.set("T", "90").set("K", "16").set("N", "8").set("counts", "{values: [0, 1, 17, 0, 3, 66, 0, 2]}");
    // Three workgroups' shares of the rows' products, where the largest sizes would have 8 x 15 tiles.
    CHECK(c.schedule("workgroups", "3").schedule("tile", "[6, 16]").check(cpu()).tiles < 8 * 15);
}

TEST_CASE("a product is still right without tile_products") {
    productOf("f32[M, K]", "f32[K, N]", "a @ b", "M: [9], N: [21], K: [35]")
        .schedule("skip", "[tile_products]")
        .check(cpu());
}

TEST_CASE("tile_products cuts a small product on the CPU so that every thread has a tile") {
    Case c = productOf("f32[M, K]", "f32[K, N]", "a @ b", "M: [200], N: [24], K: [5]");
    CHECK(c.schedule("workgroups", "1").check(cpu()).tiles == 1);
    CHECK(c.schedule("workgroups", "3").check(cpu()).tiles == 3);
    CHECK(c.schedule("workgroups", "64").check(cpu()).tiles == 5);
}

TEST_CASE("tile_products unpacks weights of 4 bits from vectors, however that is spelt") {
    const std::string nibbles = GENERATE("cat([w & 15, w >> 4], -1)", "stack([w % 16, w // 16], -1).flatten(2)",
                                         "(w[..., None] >> 4 * arange(2) & 15).flatten(2)");
    CAPTURE(nibbles);
    const Sketch sketch{"x: f32[M, 32 * G]; w: u8[N, G, 16]; s: f32[N, G]",
                        "y = x @ ((" + nibbles + ".float() - 8) * s[..., None]).flatten(1).T", "M: 2, N: 70, G: 3"};
    // Only the tile at the edge has a few columns that are read byte by byte.
    std::map<int, int> bytesByWidth;
    for (const Touch& touch : Stages(sketch, cpu()).finished().loads("w"))
        ++bytesByWidth[touch.lanes];
    CHECK(bytesByWidth[4] > bytesByWidth[1]);
    sketch.toCase().check(cpu());
}

TEST_CASE("tile_products is right in the size classes of few columns, one row and little depth") {
    const std::string sizes =
        GENERATE("M: [300], N: [1], K: [90]", "M: [300], N: [3], K: [90]", "M: [300], N: [7], K: [90]",
                 "M: [1], N: [300], K: [90]", "M: [90], N: [300], K: [20]", "M: [90], N: [300], K: [3]");
    CAPTURE(sizes);
    productOf("f32[M, K]", "f32[K, N]", "a @ b", sizes).schedule("size_classes", "1").check(cpu());
}

TEST_CASE("tile_products reads nothing that it has not staged, however narrow the vectors are") {
    const std::string lanes = GENERATE("1", "2"), depth = GENERATE("5", "6");
    const Sketch sketch{"a: f32[M, K]; b: f32[K, N]", "y = a @ b", "M: 3, N: 9, K: " + depth};
    CAPTURE(lanes, depth);
    CHECK(coverOnce(Stages(sketch, cpu(), {{"vector", lanes}}).finished().stores("y"), {27}));
}
