#include "graph/verify.hpp"
#include "support/stages.hpp"
#include "transforms/finalise.hpp"
#include "transforms/vector.hpp"

#include <catch2/catch.hpp>

using namespace tileroll;
using namespace tileroll::test;

namespace {

const Sketch doubling{"x: f32[n]", "y = x * 2", "n: 9"};

/// Says that it has done what it has not.
struct Boaster : Transform {
    std::string name() const override { return "boaster"; }
    Contract contract() const override { return {.establishes = {Property::Tiled}}; }
    tileroll::Outcome stage(const KernelGraph& /*graph*/) override { return {}; }
    void commit(KernelGraph& /*graph*/) override {}
};

} // namespace

TEST_CASE("a transform refuses to run too early or too late") {
    const Stages stages(doubling, cpu());
    KernelGraph early = stages.graphBefore("resolve_indices");
    CHECK_THROWS_WITH(applyTransform(*makeUnroll(), early), Catch::StartsWith("unroll cannot run until"));
    KernelGraph late = stages.graphAfter("bind_parameters");
    CHECK_THROWS_WITH(applyTransform(*makeMergeAccesses(), late), Catch::StartsWith("merge_accesses cannot run once"));
}

TEST_CASE("the verifier finds a property that does not hold") {
    const auto [transform, property] = GENERATE(table<std::string, Property>({
        {"tile_reductions", Property::Tiled},
        {"connect_workgroups", Property::Distributed},
        {"map_to_workitems", Property::WorkitemsMapped},
        {"combine_across_workitems", Property::FoldsCombined},
        {"expand_reductions", Property::FoldsExpanded},
        {"vectorise", Property::Vectorised},
        {"choose_paths", Property::PathsChosen},
        {"bind_parameters", Property::ParametersBound},
    }));
    CAPTURE(transform);
    const std::string compute = property == Property::WorkitemsMapped ? "y = x * 2" : "y = x - x.sum(1, keepdim=True)";
    const Stages stages({"x: f32[M, N]", compute, "M: 1, N: 1"}, gpu());
    for (const bool isDone : {false, true}) {
        KernelGraph graph = isDone ? stages.graphAfter(transform) : stages.graphBefore(transform);
        graph.established.insert({property});
        CHECK(verifyProperties(graph).empty() == isDone);
    }
}

TEST_CASE("a compile that verifies names the transform that broke its contract") {
    Case c = doubling.toCase();
    c.options.transforms = {{"order_loops", std::make_shared<Boaster>()}};
    c.options.verify = true;
    CHECK_THROWS_WITH(c.kernel(cpu()), Catch::Contains("after boaster, it is not true that"));
}
