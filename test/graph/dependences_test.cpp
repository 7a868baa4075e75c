#include "transforms/block.hpp"

#include <tileroll/unstable/dependences.hpp>

#include <catch2/catch.hpp>

using namespace tileroll;

namespace {

using Kind = Dependences::Kind;
using Operations = std::vector<OperationId>;

/// The header's example, with a value that nothing uses.
struct Summing {
    Summing() {
        graph.established.insert({Property::Resolved});
        graph.control.setBody(ControlGraph::root(), {declare, loop});
    }

    Dependences dependences() const { return {graph, graph.control.descendants()}; }

    StorageId tensor() {
        graph.buffers.push_back({.name = "x", .role = Buffer::Role::Input, .types = {DataType::F32}});
        return graph.addStorage({.name = "x", .buffer = 0});
    }

    KernelGraph graph{"summing", machineFor(Target{}), {}};
    StorageId x = tensor();
    StorageId sum = graph.addStorage({.kind = Storage::Kind::Register, .name = "sum"});
    Expr k = graph.local("k", Type::index());
    Expr a = graph.local("a", DataType::F32);
    Expr b = graph.local("b", DataType::F32);
    OperationId declare = graph.control.add(op::Declare{sum});
    OperationId loadA = graph.control.add(op::Load{a, {x, k}});
    OperationId loadB = graph.control.add(op::Load{b, {sum, 0}});
    OperationId unused = graph.control.add(op::Assign{graph.local("c", DataType::F32), a* b});
    OperationId store = graph.control.add(op::Store{a + b, {sum, 0}});
    OperationId loop =
        graph.control.add(op::ForLoop{.name = "k", .variable = k, .end = 9}, {loadA, loadB, unused, store});
};

} // namespace

TEST_CASE_METHOD(Summing, "an operation needs its values, its scopes and the stores that it may read") {
    CHECK_THAT(dependences().of(store, Kind::Value), Catch::UnorderedEquals(Operations{loadA, loadB}));
    CHECK_THAT(dependences().of(store, Kind::Scope), Catch::UnorderedEquals(Operations{declare, loop}));
    CHECK(dependences().of(loadA, Kind::Value) == Operations{loop});
    CHECK(dependences().of(loadB, Kind::Flow) == Operations{store});
    CHECK(dependences().closureOf({loadB}) == std::set{declare, loop, loadA, loadB, store});
}

TEST_CASE_METHOD(Summing, "a store flows to a load through a temporary, and not through a caller's tensor") {
    const OperationId back = graph.control.add(op::Store{b, {x, k}});
    graph.control.insertAfter(store, {back});
    CHECK(dependences().of(loadA, Kind::Flow).empty());
    graph.buffers[0].role = Buffer::Role::Temporary;
    CHECK(dependences().of(loadA, Kind::Flow) == Operations{back});
}
