#include "graph/verify.hpp"
#include "support/stages.hpp"

#include <catch2/catch.hpp>

using namespace tileroll;
using namespace tileroll::test;

namespace {

struct Planted {
    void checkFinds(const std::string& fault) const {
        std::string all;
        for (const std::string& line : verify(graph))
            all += line + '\n';
        CHECK_THAT(all, Catch::Contains(fault));
    }

    DimensionId dimension() { return graph.coordinates.add(Dimension::Kind::Linear, "extra", 4); }

    const Stages stages{{"x: f32[M, N]", "y = x.T", "M: 1, N: 1"}, gpu()};
    KernelGraph graph = stages.graphAfter(GENERATE("map_to_workitems", "check_budget"));
    const OperationId load = graph.control.all<op::Load>().front();
    const OperationId store = graph.control.all<op::Store>().back();
    const OperationId barrier = graph.control.all<op::Barrier>().front();
    const Expr workitem = graph.coordinates.variable(graph.workitem);
};

} // namespace

TEST_CASE_METHOD(Planted, "the verifier passes a sound graph") {
    CHECK(verify(graph).empty());
}

TEST_CASE_METHOD(Planted, "the verifier finds a cycle") {
    const std::vector d{dimension(), dimension()};
    graph.coordinates.connect(PassThrough{}, {d[0]}, {d[1]});
    graph.coordinates.connect(PassThrough{}, {d[1]}, {d[0]});
    checkFinds("cycle");
}

TEST_CASE_METHOD(Planted, "the verifier finds an edge of the wrong arity") {
    graph.coordinates.connect(PassThrough{}, {dimension(), dimension()}, {dimension()});
    checkFinds("2 inputs");
}

TEST_CASE_METHOD(Planted, "the verifier finds a use before the definition") {
    graph.control.insertAfter(graph.control.body(*graph.control.parent(load)).back(), {load});
    checkFinds("is not defined here");
}

TEST_CASE_METHOD(Planted, "the verifier finds a use outside the definition's scope") {
    graph.control.wrap(load, op::Conditional{boolean(true)});
    checkFinds("is not defined here");
}

TEST_CASE_METHOD(Planted, "the verifier finds a second definition") {
    graph.control.insertAfter(load, {graph.control.add(graph.control[load])});
    checkFinds("defined twice");
}

TEST_CASE_METHOD(Planted, "the verifier finds storage that is not declared") {
    graph.control.replace(graph.control.all<op::Declare>().front(), {});
    checkFinds("not declared");
}

TEST_CASE_METHOD(Planted, "the verifier finds an access with no address") {
    graph.mapper.untie(store, Mapper::Role::Address);
    placeOf(graph.control[store])->offset = {};
    checkFinds("no address");
}

TEST_CASE_METHOD(Planted, "the verifier finds a store of another type") {
    graph.control.get<op::Store>(store).value = zero(DataType::I32);
    checkFinds("its type");
}

TEST_CASE_METHOD(Planted, "the verifier finds an index that nothing gives") {
    placeOf(graph.control[store])->guard = less(graph.coordinates.variable(dimension()), 2);
    checkFinds("'extra' is not defined");
}

TEST_CASE_METHOD(Planted, "the verifier finds tile numbers that dangle once resolved") {
    graph = stages.graphAfter("name_loops");
    graph.established.insert({Property::Resolved});
    checkFinds("dangle");
}

TEST_CASE_METHOD(Planted, "the verifier finds a barrier that only some work-items reach") {
    graph.control.wrap(barrier, op::Conditional{less(workitem, 7)});
    checkFinds("depends on the work-item");
}

TEST_CASE_METHOD(Planted, "the verifier follows the work-item through a register to a barrier's loop") {
    const StorageId held = graph.addStorage({.kind = Storage::Kind::Register, .name = "held", .type = DataType::I64});
    const Expr count = graph.local("count", DataType::I64);
    graph.control.insertBefore(barrier,
                               {graph.control.add(op::Declare{held}),
                                graph.addStore(held, 0, cast(DataType::I64, workitem)), graph.addLoad(count, held, 0)});
    graph.control.wrap(
        barrier,
        op::ForLoop{.name = "uneven", .variable = graph.local("k", Type::index()), .end = cast(Type::index(), count)});
    checkFinds("depends on the work-item");
}
