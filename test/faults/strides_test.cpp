// Inputs that are contiguous along another axis than their last.
#include "support/stages.hpp"

#include <catch2/catch.hpp>

#include <algorithm>

using namespace tileroll;
using namespace tileroll::test;

namespace {

Tensor transposed(std::int64_t rows, std::int64_t columns) {
    return viewOf(randomTensor(DataType::F32, {rows * columns}), {rows, columns}, {1, rows});
}

Tensor channelsLast(std::int64_t n, std::int64_t c, std::int64_t h, std::int64_t w) {
    return viewOf(randomTensor(DataType::F32, {n * c * h * w}), {n, c, h, w}, {c * h * w, 1, c * w, c});
}

} // namespace

TEST_CASE("a transposed matrix is read a vector at a time") {
    Case c = Sketch{"w: f32[M, N]; x: f32[N]", "y = (w * x).sum(1)", "M: 1"}.toCase();
    c.input("w", transposed(32, 20)).input("x", randomTensor(DataType::F32, {20}));
    const Record record = Stages(c, cpu()).finished();
    CHECK(record.paths == std::vector<std::string>(record.paths.size(), "columns"));
    CHECK(coverOnce(record.loads("w"), {32 * 20}));
    CHECK(widest(record.loads("w")) >= 4);
}

TEST_CASE("transposed and row-major items share a launch") {
    Case c =
        Sketch{"x: list f32[M, N]", GENERATE("y = x + 1", "y = x.T", "y = softmax(x, dim=1)", "y = x.amax(0)"), "M: 1"}
            .toCase();
    c.input("x", transposed(70, 33)).input("x", randomTensor(DataType::F32, {9, 40})).input("x", transposed(1, 5));
    c.input("x", transposed(3, 130));
    for (const Target& target : hostTargets())
        c.check(target);
}

TEST_CASE("channels-last images are right, beside a row-major bias") {
    const std::string compute = GENERATE("y = relu(x + b[:, None, None])", "y = x.sum((0, 2, 3)) + b");
    Case c = Sketch{"x: f32[N, C, H, W]; b: f32[C]", compute, "N: 1"}.toCase();
    c.input("x", channelsLast(2, 37, 5, 9)).input("b", randomTensor(DataType::F32, {37}));
    for (const Target& target : hostTargets())
        c.check(target);
}

TEST_CASE("the contiguous rows of a star are read a vector at a time") {
    Case c = Sketch{"x: f32[*S]", GENERATE("y = x + 1", "y = x.amax()"), "S: [1]"}.toCase();
    c.input("x", viewOf(randomTensor(DataType::F32, {3 * 50}), {3, 40}, {50, 1})).schedule("tile", "128");
    const Record record = Stages(c, cpu()).finished();
    CHECK(offsetsOf(record.loads("x")).size() == 3 * 40);
    CHECK(widest(record.loads("x")) >= 4);
}
