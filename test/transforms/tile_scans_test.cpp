#include "support/stages.hpp"

#include <catch2/catch.hpp>

using namespace tileroll;
using namespace tileroll::test;

TEST_CASE("tile_scans reads and writes each element of its rows once") {
    const Stages stages({"x: f32[M, N]", "y = cumsum(x * 2, 1) + 1", "M: 70, N: 36"}, GENERATE(cpu(), gpu()));
    const Record record = stages.finished();
    CHECK(coverOnce(record.loads("x"), {70 * 36}));
    CHECK(coverOnce(record.stores("y"), {70 * 36}));
    CHECK(widest(record.stores("y")) > 1);
}

TEST_CASE("tile_scans gives each lane a row where memory runs from row to row") {
    const Record record = Stages({"x: f32[M, N]", "y = cumsum(x, 0)", "M: 9, N: 100"}, cpu()).finished();
    CHECK(coverOnce(record.stores("y"), {900}));
    CHECK(widest(record.loads("x")) == 4);
}

TEST_CASE("tile_scans keeps a long sum accurate") {
    Case c = Sketch{"x: f32[1]; N: int", "y = cumsum(x.expand(N), 0)[-1:]", ""}.toCase();
    c.input("x", tensorOf(DataType::F32, {1}, {0.1})).scalar("N", std::int64_t{3'000'000});
    CHECK(c.run(cpu()).values("y").front() == Approx(3e6 * double(0.1F)).epsilon(1e-6));
}

TEST_CASE("tile_scans carries a state of several parts") {
    for (const Target& target : hostTargets())
        Sketch{"a: f32[M, N]; b: f32[M, N]", "y = linear_scan(a, b, 1)", "M: 3, N: 150"}.toCase().check(target);
}
