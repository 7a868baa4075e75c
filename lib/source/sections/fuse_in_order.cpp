// The fuser's part for scans, sorts, searches and scatters.
#include "sections/fuser.hpp"

#include "program/chunks.hpp"
#include "program/rewrite.hpp"
#include "program/scatters.hpp"
#include "sections/views.hpp"

#include <algorithm>
#include <optional>

namespace tileroll::sections {
namespace {

/// Has the store run through `position` from 0 on, in chunks if there is a `chunk`. False if it cannot.
bool runAlong(Store& store, const Expr& position, const Expr& chunk) {
    const std::vector<Expr> axes = axesIn({&position, 1});
    if (axes.size() != 1)
        return false;
    const Expr& axis = axes.front();
    const Expr length = extentOf(axis);
    if (position != axis && position != length - 1 - axis)
        return false;
    const Expr number = chunk ? store.newAxis(ceilDiv(length, chunk)) : 0;
    const Expr within = store.newAxis(chunk ? chunk : length);
    const Expr forward = chunk ? number * chunk + within : within;
    store.replaceAxis(axis, position == axis ? forward : length - 1 - forward, {number, within});
    std::erase(*store.outer, within);
    for (Assignment& assignment : store.assignments)
        assignment.condition = assignment.condition & less(forward, length);
    store.scanned = {forward, chunk, number, within};
    return true;
}

} // namespace

std::vector<Store> Fuser::fuseScan(Store store, const Expr& use) {
    const ir::ValueId id = valueOf(use);
    const ir::Value& value = program_[id];
    const ir::Scan& scanning = std::get<ir::Scan>(value.operation);
    const auto axis = static_cast<std::size_t>(scanning.axis);
    if (store.scanned) {
        const Index index = indexOf(use);
        const auto leavesRow = [&](const Expr& along) {
            return readsMemory(along) || dependsOn(along, store.scanned->axis);
        };
        if (scanning.onlyLast || index[axis] != store.scanned->position || scanning.chunk != store.scanned->chunk ||
            std::ranges::count_if(index, leavesRow) > 1 || store.needsEarly(use))
            return {};
    } else if (const std::optional<Index> index = store.needsEarly(use) ? std::nullopt : close(store, use); !index) {
        return {};
    } else if (scanning.onlyLast) {
        if (!isHomeOf(id, store.assignments[0].buffer))
            return {};
        // Every other position falls outside the buffer, so that the store stays contiguous.
        const Expr length = program_[value.operands[0]].shape[axis];
        const Expr within = store.axes.emplace_back(store.newAxis(length));
        store.assignments[0].index[axis] = within - (length - 1);
        store.scanned = {within, {}, 0, within};
    } else if (!runAlong(store, (*index)[axis], scanning.chunk)) {
        return {};
    }

    const Store::Scanned scanned = *store.scanned;
    store.replaceUses(id, [&](Index index) {
        index[axis] = scanned.position;
        ScanPart parts{scanning.kind,
                       scanning.part,
                       scanned.axis,
                       {},
                       ruleOf(scanning.kind).init(program_[value.operands[0]].type)};
        Index before = index;
        before[axis] = 0;
        before.insert(before.begin() + scanning.axis, scanned.number - 1);
        for (std::size_t part = 0; part < parts.starts.size(); ++part) {
            parts.terms.push_back(inliner_.element(value.operands[part], index));
            if (scanning.chunk)
                parts.starts[part] =
                    select(less(0, scanned.number),
                           inliner_.element(value.operands[parts.starts.size() + part], before), parts.starts[part]);
        }
        return scan(parts);
    });
    return {std::move(store)};
}

std::vector<Store> Fuser::fuseSort(Store store, const Expr& use) {
    const ir::Value& value = program_[valueOf(use)];
    const auto axis = static_cast<std::size_t>(std::get<ir::Sort>(value.operation).axis);
    std::optional<Index> index = close(store, use);
    if (!index)
        return {};
    const Expr rank = (*index)[axis];
    if (isAxis(rank) ? !lessEqual(extentOf(rank), value.shape[axis]).isTrue() : rank != Expr(0))
        return {};
    std::erase(*store.outer, rank);
    const Store::Range range = store.rangeOver({program_[value.operands[0]].shape[axis]});
    (*index)[axis] = range.index[0];
    const Fold parts{value.name, ReduceKind::Min, Fold::Role::Sort, rank, inliner_.element(value.operands[0], *index),
                     range.axes};
    store.replaceUses(valueOf(use), [&](const Index&) { return fold(DataType::I64, parts); });
    return {std::move(store)};
}

// The count is found a bit at a time, from the highest, so every element takes the same steps.
std::vector<Store> Fuser::fuseSearch(Store store, const Expr& use) {
    const ir::Value& value = program_[valueOf(use)];
    const std::optional<Index> index = close(store, use);
    if (!index)
        return {};
    const std::vector<Expr>& shape = program_[value.operands[0]].shape;
    const Expr steps = max(apply(Op::Log2Ceil, {plannedBound(shape.back()) + 1}), 2);
    const Store::Range range = store.rangeOver({steps});
    const DataType type = DataType::I64;
    const Expr soFar = variable({.origin = Origin::Local, .name = "below", .type = type, .id = -1});
    const Expr bit = apply(Op::ShiftLeft, {integer(type, 1), cast(type, steps - 1 - range.index[0])});

    Index probe = shape.size() > 1 ? *index : Index(1);
    probe.back() = max(0, min(cast(Type::index(), soFar + bit) - 1, shape.back() - 1));
    const Op comparison = std::get<ir::Search>(value.operation).right ? Op::LessEqual : Op::Less;
    const Expr passes =
        lessEqual(soFar + bit, cast(type, shape.back())) &
        apply(comparison, {inliner_.element(value.operands[0], probe), inliner_.element(value.operands[1], *index)});
    // A mask, since a compiler would make a select a branch that cannot be predicted.
    const Fold parts{value.name, ReduceKind::Sum, Fold::Role::Search, soFar, bit & -cast(type, passes), range.axes};
    store.replaceUses(valueOf(use), [&](const Index&) { return fold(type, parts); });
    return {std::move(store)};
}

Expr Fuser::scatteredOperand(ir::ValueId scatter, std::size_t operand, Index index) {
    ir::ValueId id = program_[scatter].operands[operand];
    if (!temporaries_.planOf(scatter).heldOperands.contains(id))
        return inliner_.element(id, index);
    for (; ir::isBroadcast(program_, program_[id]); id = program_[id].operands[0])
        index = sourceIndex(program_, program_[id], index);
    return inliner_.held(id, index);
}

Store Fuser::storeScatter(int version, ir::ValueId id) {
    const ir::Value& value = program_[id];
    const auto& scatter = std::get<ir::Scatter>(value.operation);
    Store store{.perItem = value.perItem};
    const Index from = store.newAxes(program_[value.operands[1]].shape);
    store.axes = axesIn(from);
    const OperandAt operandAt = [&](std::size_t operand) { return scatteredOperand(id, operand, from); };

    Assignment assignment{
        .buffer = version, .index = {}, .value = operandAt(1), .keepsInfinity = true, .combine = scatter.combine};
    for (const Expr& along : scatter.index) {
        const Expr& size = value.shape[assignment.index.size()];
        const Expr position = instantiate(along, from, operandAt);
        // Clamped, an index that is out of range cannot even make an address overflow.
        assignment.index.push_back(ir::usesOperands(along) ? max(0, min(position, size - 1)) : position);
        if (ir::usesOperands(along))
            assignment.condition =
                assignment.condition & ir::isWithin(operandAt(variablesOf(along).front().asVariable()->id), size);
    }
    assignment.index = temporaries_.placeOf(id, assignment.index);
    store.assignments = {assignment};
    if (scatter.combine) {
        store.isClosed = true;
        store.outer.emplace();
        for (const int axis : ir::independentAxesOf(scatter, static_cast<int>(from.size())))
            store.outer->push_back(from[axis]);
    }
    return store;
}

} // namespace tileroll::sections
