#include "graph/divergence.hpp"

#include "support/stack.hpp"

#include <algorithm>

namespace tileroll {

Divergence::Divergence(const KernelGraph& graph) : graph_(graph), walker_(graph.coordinates) {
    variables_.insert(graph.coordinates.variable(graph.workitem));
    // A register can carry a difference back to the start of a loop.
    for (std::size_t found = 0; found != variables_.size() + storages_.size();) {
        found = variables_.size() + storages_.size();
        known_.clear();
        visit(ControlGraph::root(), false);
    }
}

bool Divergence::varies(const Expr& e) {
    return e && dependsOnVarying(graph_.has(Property::Resolved) ? e : walker_.resolve(e));
}

bool Divergence::dependsOnVarying(const Expr& resolved) {
    if (stackIsLow())
        return onNewStack([&] { return dependsOnVarying(resolved); });
    if (resolved.time() != Time::Kernel)
        return false;
    if (resolved.asVariable())
        return variables_.contains(resolved);
    if (const auto known = known_.find(resolved); known != known_.end())
        return known->second;
    const bool result = std::ranges::any_of(resolved.operands(), [&](const Expr& e) { return dependsOnVarying(e); });
    return known_[resolved] = result;
}

bool Divergence::inputsVary(OperationId id) {
    if (std::ranges::any_of(expressionsOf(graph_.control[id]), [&](const Expr& e) { return varies(e); }))
        return true;
    return !graph_.has(Property::Resolved) && std::ranges::any_of(graph_.mapper.ties(id), [&](const Mapper::Tie& tie) {
        return (tie.role == Mapper::Role::Address && dependsOnVarying(walker_.index(tie.dimension))) ||
               (tie.role != Mapper::Role::Defines && dependsOnVarying(walker_.guard(tie.dimension)));
    });
}

bool Divergence::diverges(OperationId scope) {
    return inputsVary(scope) || std::ranges::any_of(graph_.control.body(scope), [&](OperationId id) {
               return graph_.control.find<op::Leave>(id) && inputsVary(id);
           });
}

void Divergence::visit(OperationId parent, bool divergent) {
    for (const OperationId id : graph_.control.body(parent)) {
        const Operation& operation = graph_.control[id];
        if (const auto* loop = std::get_if<op::ForLoop>(&operation); loop && varies(loop->begin))
            variables_.insert(loop->variable);
        if (!graph_.control.body(id).empty()) {
            visit(id, divergent || diverges(id));
            continue;
        }
        if (const auto* dot = std::get_if<op::Dot>(&operation); dot && graph_.machine.hasWorkitems)
            storages_.insert(dot->sums.storage);
        const op::Place* place = placeOf(operation);
        const bool differs =
            inputsVary(id) || std::holds_alternative<op::Atomic>(operation) || (place && varies(place->storage));
        const std::vector<Expr> results = resultsOf(operation);
        if (differs)
            variables_.insert(results.begin(), results.end());
        if (results.empty() && place && graph_[place->storage].kind == Storage::Kind::Register &&
            (differs || divergent))
            storages_.insert(place->storage);
    }
}

} // namespace tileroll
