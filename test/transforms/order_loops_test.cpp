#include "support/stages.hpp"
#include "transforms/canonical.hpp"

#include <tileroll/unstable/loops.hpp>

#include <catch2/catch.hpp>

using namespace tileroll;
using namespace tileroll::test;

TEST_CASE("order_loops makes a nest store in the order of memory") {
    const Stages stages({"x: f32[M, N]; b: f32[N]", "y = x + b", "M: 3, N: 4"}, cpu());
    KernelGraph graph = stages.graphAfter("order_loops");
    const std::vector<OperationId> loops = sectionLoops(graph, graph.paths.front());
    reorder(graph, {loops.at(1), loops.at(0)});
    REQUIRE(offsetsOf(stages.run({graph}).stores("y")) != upTo(12));

    CHECK(applyTransform(*makeOrderLoops(), graph).applies);
    CHECK(offsetsOf(stages.run({graph}).stores("y")) == upTo(12));
    CHECK_FALSE(applyTransform(*makeOrderLoops(), graph).applies);
}

TEST_CASE("order_loops makes a reduction load in the order of memory") {
    const Stages stages({"x: f32[M, N]", "y = x.T.sum()", "M: 3, N: 4"}, cpu());
    CHECK(offsetsOf(stages.after("order_loops").loads("x")) == upTo(12));
}
