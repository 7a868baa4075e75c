#include "analysis/scopes.hpp"

#include <algorithm>

namespace tileroll {

Definitions::Definitions(const KernelGraph& graph, OperationId within) {
    std::vector<OperationId> operations = graph.control.descendants(within);
    operations.push_back(within);
    for (const OperationId id : operations) {
        for (const Expr& result : resultsOf(graph.control[id]))
            variables.insert(result);
        if (const auto* declare = graph.control.find<op::Declare>(id))
            storages.insert(declare->storage);
    }
}

bool Definitions::areUsedBy(const Expr& e) const {
    return std::ranges::any_of(variablesOf(e), [&](const Expr& v) { return variables.contains(v); });
}

Expr Definitions::least(const Expr& e) const {
    const Expr bound = lowerBound(e, [&](const Variable& v) { return variables.contains(variable(v)); });
    return bound && !areUsedBy(bound) ? bound : Expr();
}

Expr Definitions::greatest(const Expr& e) const {
    const Expr bound = least(-e);
    return bound ? -bound : bound;
}

OuterUses::OuterUses(const KernelGraph& graph, OperationId within) {
    Definitions seen(graph, within);
    for (const OperationId id : graph.control.descendants(within)) {
        for (const Expr& e : expressionsOf(graph.control[id]))
            for (const Expr& variable : variablesOf(e))
                if (seen.variables.insert(variable).second)
                    variables.push_back(variable);
        if (const op::Place* place = placeOf(graph.control[id]); place && seen.storages.insert(place->storage).second)
            storages.push_back(place->storage);
    }
}

void Aliases::replaceIn(Operation& operation) {
    forEachExpr(operation, [&](Expr& e) { e = rewriter_(e); });
}

} // namespace tileroll
