#include "codegen/printer.hpp"
#include "lowering/recipe.hpp"
#include "support/stages.hpp"
#include "transforms/distribute.hpp"

#include <catch2/catch.hpp>

#include <algorithm>

using namespace tileroll;
using namespace tileroll::test;

namespace {

const std::string name = "loop_over_tile_numbers";

/// With an element per tile.
Stages copyOf(const std::string& lengths, const std::string& order) {
    return {{"x: list i32[n]", "y = x + 1", lengths}, cpu(), {{"tile", "1"}, {"vector", "1"}, {"tile_order", order}}};
}

Record runWith(const Stages& stages, std::string_view after, std::int64_t workgroups) {
    KernelGraph graph = stages.graphAfter(after);
    graph.schedule.workgroups = workgroups;
    return stages.run({graph});
}

} // namespace

TEST_CASE("loop_over_tile_numbers visits every tile exactly once") {
    const std::string order = GENERATE("strided", "blocked", "dynamic");
    const Integers lengths = GENERATE(Integers{10}, Integers{3}, Integers{0}, Integers{1}, Integers{64},
                                      Integers{0, 5, 0, 0, 7, 1, 0}, Integers{0, 0});
    std::string sample;
    for (const std::int64_t length : lengths)
        sample += (sample.empty() ? "" : ", ") + std::to_string(length);
    const Stages stages = copyOf("n: [" + sample + "]", order);
    for (const int workgroups : {1, 2, 3, 4, 7, 13, 64, 65}) {
        CAPTURE(order, sample, workgroups);
        CHECK(coverOnce(runWith(stages, name, workgroups).stores("y"), lengths));
        CHECK(coverOnce(runWith(stages, "check_budget", workgroups).stores("y"), lengths));
    }
}

TEST_CASE("by default a CPU thread takes runs of small tiles, and every tile is still visited once") {
    const Stages stages({"x: list i32[n]", "y = x + 1", "n: [0, 150, 7, 0, 144]"}, cpu(),
                        {{"tile", "1"}, {"vector", "1"}});
    for (const int workgroups : {1, 2, 3, 5, 64, 400}) {
        CAPTURE(workgroups);
        CHECK(coverOnce(runWith(stages, "check_budget", workgroups).stores("y"), {0, 150, 7, 0, 144}));
    }
    const auto stores = runWith(stages, name, 2).stores("y");
    const auto isInFirstRun = [](const Touch& store) { return store.item == 1 && store.offset < 64; };
    CHECK(
        std::ranges::all_of(stores, [&](const Touch& store) { return !isInFirstRun(store) || store.workgroup == 0; }));
}

TEST_CASE("loop_over_tile_numbers deals 10 tiles to 4 workgroups in the order asked for") {
    const auto takers = [](const std::string& order) {
        Integers workgroups(10);
        for (const Touch& store : runWith(copyOf("n: [10]", order), name, 4).stores("y"))
            workgroups.at(store.offset) = store.workgroup;
        return workgroups;
    };
    CHECK(takers("strided") == Integers{0, 1, 2, 3, 0, 1, 2, 3, 0, 1});
    CHECK(takers("blocked") == Integers{0, 0, 0, 1, 1, 1, 2, 2, 2, 3});
    // Here the workgroups run one after another, so the first draws every ticket.
    CHECK(takers("dynamic") == Integers{0, 1, 2, 3, 0, 0, 0, 0, 0, 0});
}

TEST_CASE("loop_over_tile_numbers runs through the tiles of several sections") {
    const Case c("inputs:\n  a: list f32[n]\n  b: f32[m]\ncompute: |\n  y = a + 1\n  z = b + 1\noutputs: [y, z]\n"
                 "sample: {n: [300, 0, 5], m: 530}\nschedule: {tile: 256, workgroup_size: 64, workgroups: 4}\n");
    const Record after = Stages(c, gpu()).after(name);
    CHECK(coverOnce(after.stores("y"), {300, 0, 5}));
    CHECK(offsetsOf(after.stores("z")).size() == 530);
    CHECK(after.paths.size() == 3 + 3);
}

TEST_CASE("on the CPU, loop_over_tile_numbers gives a workgroup the same part of every section") {
    const int first = GENERATE(1, 3, 6), second = GENERATE(4, 7, 9);
    Case c("inputs: {a: 'f32[n]', b: 'f32[m]'}\ncompute: |\n  y = a + 1\n  z = b + 1\noutputs: [y, z]\n"
           "schedule: {tile: 8, vector: 4, workgroups: 4}\nsample: {n: 1, m: 1}\n");
    c.set("n", std::to_string(8 * first)).set("m", std::to_string(8 * second));
    std::vector<Touch> stores = Stages(c, cpu()).after(name).stores("z");
    CHECK(coverOnce(stores, {std::int64_t{8} * second}));
    CHECK(workgroupsIn(stores) == 4);
    std::ranges::sort(stores, {}, &Touch::offset);
    CHECK(std::ranges::is_sorted(stores, {}, &Touch::workgroup));
}

TEST_CASE("loop_over_tile_numbers warns and changes nothing without its top loop") {
    const Stages stages = copyOf("n: [5]", "strided");
    KernelGraph graph = stages.graphBefore(name);
    const std::string before = printLoopNest(graph);
    const auto outcome = applyTransform(*makeLoopOverTileNumbers("absent"), graph);
    CHECK_FALSE(outcome.applies);
    CHECK(outcome.isWarning);
    CHECK_THAT(outcome.note, Catch::Contains("absent"));
    CHECK(printLoopNest(graph) == before);

    applyTransform(*makeConnectWorkgroups(), graph);
    CHECK(workgroupsIn(stages.run({graph}).stores("y")) == 5);
}

TEST_CASE("loop_over_tile_numbers loops over the given axes alone") {
    const Stages stages({"x: f32[M, N]", "y = x.T", "M: 12, N: 19"}, cpu(), {{"tile", "[4, 4]"}});
    const auto [axis, workgroups] = GENERATE(table<std::string, std::size_t>({{"m_tile", 5}, {"n_tile", 3}}));
    KernelGraph graph = stages.graphBefore(name);
    CHECK(applyTransform(*makeLoopOverTileNumbers("top", {axis}), graph).applies);
    applyTransform(*makeConnectWorkgroups(), graph);
    const std::vector<Touch> stores = stages.run({graph}).stores("y");
    CHECK(coverOnce(stores, {12 * 19}));
    CHECK(workgroupsIn(stores) == workgroups);
}

TEST_CASE(
    "NVIDIA's grids are oversubscribed for single tensors and where tiles wait, unless the schedule names an order") {
    const auto isOversubscribed = [](Case c, const Target& target = {Target::Kind::Nvidia, "sm_90"}) {
        c.options.target = target;
        return generate(c.program().ir(), c.options, Coverage::Dense).launches.front().oversubscription > 1;
    };
    CHECK(isOversubscribed(Case::example("transpose_list.yaml")));
    CHECK(isOversubscribed(Case::example("reductions/rms_norm.yaml")));
    CHECK_FALSE(isOversubscribed(Case::example("transpose_list.yaml").schedule("tile_order", "strided")));
    CHECK_FALSE(isOversubscribed(Case::example("transpose_list.yaml"), {Target::Kind::Amd, "gfx90a"}));
    CHECK(isOversubscribed(Sketch{"x: f32[n]", "y = x + 1", "n: 1"}.toCase()));
    CHECK_FALSE(isOversubscribed(Case::example("adamw.yaml")));
    CHECK_FALSE(isOversubscribed(Case::example("matmul/grouped.yaml")));
    CHECK_FALSE(isOversubscribed(Case::example("matmul/grouped.yaml").schedule("stream_k", "true")));
}
