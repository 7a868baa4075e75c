#include "transforms/block.hpp"

namespace tileroll {

StorageId Block::declare(Storage storage) {
    const StorageId id = graph_.addStorage(std::move(storage));
    add(op::Declare{id});
    return id;
}

StorageId Block::declare(std::string name, const Expr& initial, bool uniform) {
    const StorageId id = declare(
        {.kind = Storage::Kind::Register, .name = std::move(name), .type = initial.type().element, .uniform = uniform});
    store(id, initial);
    return id;
}

Expr Block::load(StorageId storage, const Expr& offset) {
    Expr result = graph_.local(graph_[storage].name, graph_[storage].type);
    add(graph_.addLoad(result, storage, offset));
    return result;
}

op::Store& Block::store(StorageId storage, const Expr& value, const Expr& offset) {
    return graph_.control.get<op::Store>(add(graph_.addStore(storage, offset, value)));
}

std::vector<OperationId> reducingLoops(const KernelGraph& graph, OperationId reduce) {
    std::vector<OperationId> loops;
    for (const OperationId above : graph.control.ancestors(reduce)) {
        const auto* loop = graph.control.find<op::ForLoop>(above);
        if (!loop || !loop->reduces)
            break;
        loops.insert(loops.begin(), above);
        if (loop->reducesApart)
            break;
    }
    return loops;
}

Expr isFirstWorkitem(const KernelGraph& graph) {
    return graph.machine.hasWorkitems ? equal(graph.coordinates.variable(graph.workitem), 0) : boolean(true);
}

Expr takeTicket(KernelGraph& graph, Block& block, StorageId counters, const Expr& index) {
    const Expr ticket = graph.local("ticket", DataType::I64);
    const OperationId atomic = graph.control.add(op::Atomic{ticket, {counters}});
    graph.setAddress(atomic, index);
    if (!graph.machine.hasWorkitems) {
        block.add(atomic);
        return cast(Type::index(), ticket);
    }
    const StorageId shared =
        block.declare({.kind = Storage::Kind::Shared, .name = "ticket", .type = DataType::I64, .uniform = true});
    Block first(graph);
    first.add(op::Fence{});
    first.add(atomic);
    first.add(op::Fence{});
    first.store(shared, ticket);
    if (!graph.machine.barrierAwaitsStores)
        block.add(op::Fence{.onlyWaits = true});
    block.add(op::Barrier{});
    block.add(op::Conditional{isFirstWorkitem(graph)}, first);
    block.add(op::Barrier{});
    return cast(Type::index(), block.load(shared));
}

op::ForLoop& repeat(KernelGraph& graph, Block& block, std::string name, const Expr& extent, op::ForLoop::Kind kind,
                    const std::function<void(Block&, const Expr&)>& fill) {
    using Kind = op::ForLoop::Kind;
    if (kind == Kind::Vectorised && extent == Expr(1))
        kind = Kind::Unrolled;
    const DimensionId counter = graph.coordinates.add(
        kind == Kind::Vectorised ? Dimension::Kind::Lane : Dimension::Kind::ForLoop, std::move(name), extent);
    Block body(graph);
    fill(body, graph.coordinates.variable(counter));
    return graph.control.get<op::ForLoop>(block.add(graph.addLoop(counter, kind, body.operations())));
}

op::ForLoop& inSteps(KernelGraph& graph, Block& block, std::string name, const Expr& end, const Expr& most, int step,
                     const Fill& fill) {
    op::ForLoop& loop = repeat(graph, block, std::move(name), ceilDiv(most, step), op::ForLoop::Kind::Serial,
                               [&](Block& body, const Expr& count) { fill(body, count * step); });
    loop.end = ceilDiv(end, step);
    return loop;
}

void when(KernelGraph& graph, Block& block, const Expr& condition, const std::function<void(Block&)>& fill) {
    if (condition.isFalse())
        return;
    Block body(graph);
    fill(body);
    block.add(op::Conditional{condition}, body);
}

Expr loadLanes(KernelGraph& graph, Block& block, StorageId storage, const Expr& offset, int lanes) {
    Expr result = graph.local(graph[storage].name, Type(graph[storage].type, lanes));
    block.add(graph.addLoad(result, storage, offset));
    return result;
}

Expr packLanes(std::vector<Expr> lanes) {
    return lanes.size() == 1 ? lanes.front() : apply(Op::Pack, std::move(lanes));
}

Expr laneOf(const Expr& vector, int lane) {
    return vector.type().lanes == 1 ? vector : apply(Op::Extract, {vector, lane});
}

DimensionId positionAlong(KernelGraph& graph, DimensionId axis, const Expr& index, const Expr& end) {
    const Dimension whole = graph.coordinates[axis];
    const DimensionId id = graph.coordinates.add(Dimension::Kind::Axis, whole.name, end ? end : whole.extent);
    graph.coordinates.connect(Flatten{}, {graph.coordinates.derive(index)}, {id});
    return id;
}

} // namespace tileroll
