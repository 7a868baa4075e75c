#include "support/stages.hpp"

#include <catch2/catch.hpp>

using namespace tileroll;
using namespace tileroll::test;

namespace {

Case withTotal(const std::string& inputs, const std::string& y, const std::string& total, const std::string& sample) {
    Case c("inputs: {" + inputs + "}\ncompute: |\n  y = " + y + "\n  total = " + total +
           "\noutputs: [y, total]\nsample: {" + sample + "}\n");
    c.schedule("workgroup_size", "64");
    return c;
}

std::size_t elementsRead(const Case& c) {
    return offsetsOf(Stages(c, gpu()).finished().loads("x")).size();
}

} // namespace

TEST_CASE("fuse_totals reads each element once for an output and its largest value") {
    const std::string y = GENERATE("x * 2", "x.T", "(x + 1).T");
    const Case c = withTotal("x: 'list f32[M, N]'", y, "stack(amax(abs(x)))", "M: [72, 8, 40], N: [100, 12, 8]");
    const Stages stages(c, gpu());
    CHECK(offsetsOf(stages.before("fuse_totals").loads("x")).size() == 2 * (7200 + 96 + 320));
    const Record record = stages.finished();
    CHECK(coverOnce(record.loads("x"), {7200, 96, 320}));
    CHECK(record.stores("total").size() == 3);
}

TEST_CASE("fuse_totals takes several totals of several tensors") {
    CHECK(elementsRead(withTotal("x: 'i32[M, N]', z: 'i32[M, N]', s: 'i32[]'", "x * s + z",
                                 "amax(x * s - z) - amin(x) + sum(z > 0)", "M: 50, N: 30")) == 1500);
}

TEST_CASE("fuse_totals gives a workgroup several tiles for each ticket, where there are many") {
    Case c = withTotal("x: 'f32[n]'", "x + 1", "amin(x)", "n: 300001");
    c.schedule("vector", "1");
    c.schedule("tile", "64");
    const Record record = Stages(c, gpu()).finished();
    CHECK(coverOnce(record.loads("x"), {300001}));
    CHECK(record.all(Touch::Atomic, "arrivals").size() == 4688 / 2);
}

TEST_CASE("fuse_totals leaves to the reduction the items that are empty or take another path") {
    const Case c = withTotal("x: 'list f32[M, N]'", "x.T", "stack(any(x > 0.9))", "M: [16, 0, 9], N: [16, 16, 7]");
    std::vector<Touch> loads = Stages(c, gpu()).finished().loads("x");
    CHECK(std::erase_if(loads, [](const Touch& load) { return load.item == 2; }) >= 2 * 9 * 7);
    CHECK(coverOnce(loads, {16 * 16}));
    c.check(gpu());
}

TEST_CASE("fuse_totals leaves a total that depends on its order, or is not of just the same elements") {
    const auto [y, total] = GENERATE(table<std::string, std::string>({{"x * 2", "sum(x)"},
                                                                      {"x * 2", "amax(x, dim=1)"},
                                                                      {"x[1:]", "amax(x)"},
                                                                      {"x[:, ::2]", "amax(x[:, 1::2])"},
                                                                      {"x.expand(2, M, N)", "sum(x > 0)"},
                                                                      {"x * 2", "amax(x + z)"}}));
    const Stages stages(withTotal("x: 'f32[M, N]', z: 'f32[M, N]'", y, total, "M: 16, N: 16"), gpu());
    CHECK_FALSE(stages.outcome("fuse_totals").applies);
}

TEST_CASE("a fused total is right as a compiled kernel, on either vendor's waves") {
    const Case c = withTotal("x: 'list bf16[M, N]'", "(x * 100).to(f8e4m3).T", "stack(amax(x).float())",
                             "M: [208, 16, 77], N: [144, 16, 130]");
    c.check(emulate(GENERATE("sm_90", "gfx90a")));
}

TEST_CASE("many fused totals need no more shared memory than one") {
    const auto sharedBytes = [](int totals) {
        std::string sum = "sum(x == 0)";
        for (int k = 1; k < totals; ++k)
            sum += " + " + std::to_string(k) + " * sum(x == " + std::to_string(k) + ")";
        const Stages stages(withTotal("x: 'i32[n]'", "x * 2", sum, "n: 600, x: {min: 0, max: 12}"), gpu());
        CHECK(coverOnce(stages.finished().loads("x"), {600}));
        return stages.graphAfter("allocate_shared").sharedBytes;
    };
    CHECK(sharedBytes(12) == sharedBytes(1));
}
