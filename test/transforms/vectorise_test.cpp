#include "support/stages.hpp"

#include <catch2/catch.hpp>

using namespace tileroll;
using namespace tileroll::test;

TEST_CASE("vectorise makes contiguous accesses wide, with a short one for the tail") {
    const Stages stages({"x: f32[n]", "y = x * 2 + arange(n)", "n: 11"}, GENERATE(cpu(), gpu()), {{"tile", "16"}});
    CHECK(widest(stages.before("vectorise").loads("x")) == 1);
    const std::vector<Touch> stores = stages.after("vectorise").stores("y");
    REQUIRE(stores.size() == 3);
    CHECK(stores.front().lanes == 4);
    CHECK(stores.back().lanes == 3);
}

TEST_CASE("vectorise gathers what is not contiguous") {
    const Stages stages({"x: f32[n]; i: i32[m]", "y = x[i]", "n: 9, m: 8, i: {min: 0, max: 8}"}, cpu(),
                        {{"tile", "16"}});
    const Record after = stages.after("vectorise");
    CHECK(widest(after.loads("x")) == 1);
    CHECK(widest(after.stores("y")) == 4);
}

TEST_CASE("vectorise leaves a misaligned item of a GPU to the next path") {
    Case c = Sketch{"x: list f32[n]", "y = x + 1", "n: 8"}.toCase();
    c.input("x", randomTensor(DataType::F32, {8})).input("x", viewOf(randomTensor(DataType::F32, {9}), {8}, {1}, 1));
    for (const Touch& load : Stages(c, gpu()).after("vectorise").loads("x"))
        CHECK(load.lanes == (load.item == 0 ? 4 : 1));
}

TEST_CASE("on a GPU, vectorise guards whole vectors where the path's alignment cuts none") {
    const auto cutsVectors = [](const Sketch& sketch) {
        const Stages stages(sketch, gpu());
        CHECK(widest(stages.after("vectorise").loads("x")) == 4);
        const KernelGraph& graph = stages.graphAfter("vectorise");
        return std::ranges::any_of(graph.control.all<op::Load>(graph.paths.front().top),
                                   [&](OperationId id) { return bool(placeOf(graph.control[id])->endLane); });
    };
    CHECK_FALSE(cutsVectors({"x: f32[M, N]", "y = x.T", "M: 12, N: 20"}));
    CHECK(cutsVectors({"x: f32[M, N]", "y = x[:, :-1].T", "M: 12, N: 20"}));
    CHECK(cutsVectors({"x: f32[n]", "y = x + 1", "n: 21"}));
}

TEST_CASE("on the CPU, vectorise takes lanes that are a few elements apart from vectors, at both edges of a row") {
    const std::string type = GENERATE("u8", "bf16", "f64"), step = GENERATE("2", "3", "4");
    CAPTURE(type, step);
    const Sketch sketch{"x: " + type + "[M, N]", "y = pad(x, (3, 6))[:, ::" + step + "]", "M: 3, N: 14"};
    CHECK(widest(Stages(sketch, cpu()).after("vectorise").loads("x")) > 1);
    sketch.toCase().check(cpu());
}
