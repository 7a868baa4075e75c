#include <tileroll/unstable/kernel_graph.hpp>

#include <algorithm>

namespace tileroll {

void Path::assume(const Expr& condition) {
    assumes = assumes & (condition.time() <= Time::Plan ? condition : boolean(false));
}

KernelGraph::KernelGraph(std::string kernelName, Machine target, Schedule chosenSchedule)
    : name(std::move(kernelName)), machine(std::move(target)), schedule(std::move(chosenSchedule)) {
    constexpr int defaultWorkgroupSize = 256;
    if (machine.hasWorkitems)
        workgroupSize =
            std::max(schedule.workgroupSize ? schedule.workgroupSize : defaultWorkgroupSize, machine.waveSize);
    workgroups = local("workgroup_count", Type::index(), 1);
    workgroup = coordinates.add(Dimension::Kind::Workgroup, "workgroup_number", workgroups);
    workitem = coordinates.add(Dimension::Kind::Workitem, "workitem_number", workgroupSize);
}

Expr KernelGraph::local(std::string localName, Type type, Expr lowest, Expr highest) {
    return variable({.origin = Origin::Local,
                     .name = std::move(localName),
                     .type = type,
                     .id = locals_++,
                     .lowest = std::move(lowest),
                     .highest = std::move(highest)});
}

Expr KernelGraph::localFor(std::string localName, const Expr& value) {
    if (!value.type().isIndex)
        return local(std::move(localName), value.type());
    const Interval range = rangeOf(value);
    const auto inKernel = [](const Variable& v) { return v.origin >= Origin::DeviceSize; };
    const Expr highest = range.highest ? Expr(*range.highest) : upperBound(value, inKernel);
    return local(std::move(localName), value.type(), range.lowest ? Expr(*range.lowest) : Expr(), highest);
}

StorageId KernelGraph::addStorage(Storage storage) {
    storages.push_back(std::move(storage));
    return StorageId(storages.size() - 1);
}

std::pair<StorageId, OperationId> KernelGraph::addTemporary(Buffer buffer) {
    const int id = int(buffers.size());
    const StorageId storage = addStorage({.name = buffer.name, .type = buffer.types.front(), .buffer = id});
    buffers.push_back(std::move(buffer));
    return {storage, control.add(op::Declare{storage, addressOf(buffers.back(), id)})};
}

OperationId KernelGraph::addLoop(DimensionId dimension, op::ForLoop::Kind kind, const std::vector<OperationId>& body) {
    const op::ForLoop loop{.name = coordinates[dimension].name,
                           .kind = kind,
                           .variable = coordinates.variable(dimension),
                           .end = coordinates[dimension].extent};
    const OperationId id = control.add(loop, body);
    mapper.tie(id, Mapper::Role::Defines, dimension);
    return id;
}

OperationId KernelGraph::addLoad(const Expr& result, StorageId storage, const Expr& offset) {
    const OperationId id = control.add(op::Load{result, {storage}});
    setAddress(id, offset);
    return id;
}

OperationId KernelGraph::addStore(StorageId storage, const Expr& offset, const Expr& value) {
    const OperationId id = control.add(op::Store{value, {storage}});
    setAddress(id, offset);
    return id;
}

void KernelGraph::setAddress(OperationId access, const Expr& offset) {
    op::Place& place = *placeOf(control[access]);
    if (has(Property::Resolved) || offset.time() != Time::Kernel) {
        place.offset = offset;
        return;
    }
    const DimensionId index = coordinates.derive(offset);
    const DimensionId address = coordinates.add(Dimension::Kind::Address, (*this)[place.storage].name);
    coordinates.connect(PassThrough{}, {index}, {address});
    mapper.untie(access, Mapper::Role::Address);
    mapper.tie(access, Mapper::Role::Address, address);
}

DimensionId KernelGraph::dimensionOf(OperationId loop) const {
    return mapper.find(loop, Mapper::Role::Defines).value();
}

Expr atLargestSizes(const Expr& e) {
    return Rewriter([](const Expr& node, Rewriter& rewriter) {
        const Variable* v = node.asVariable();
        return v && v->origin == Origin::DeviceSize ? rewriter(v->highest) : Expr();
    })(e);
}

} // namespace tileroll
