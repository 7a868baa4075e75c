#include <tileroll/unstable/kernel_graph.hpp>

#include "support/stack.hpp"

#include "support/check.hpp"

namespace tileroll {

Cloner::Cloner(KernelGraph& graph) : graph_(graph) {}

void Cloner::rename(DimensionId from, DimensionId to) {
    dimensions_[from] = to;
}

Expr Cloner::operator()(const Expr& original) {
    if (!original || original.time() != Time::Kernel)
        return original;
    if (const auto known = values_.find(original); known != values_.end())
        return known->second;
    if (const Variable* v = original.asVariable()) {
        const bool follows = v->origin == Origin::Dimension && !graph_.has(Property::Resolved);
        return follows ? graph_.coordinates.variable((*this)(DimensionId{v->id})) : original;
    }
    std::vector<Expr> operands;
    for (const Expr& operand : original.operands())
        operands.push_back((*this)(operand));
    return values_[original] = withOperands(original, std::move(operands));
}

DimensionId Cloner::operator()(DimensionId original) {
    if (stackIsLow())
        return onNewStack([&] { return (*this)(original); });
    if (const auto known = dimensions_.find(original); known != dimensions_.end())
        return known->second;
    CoordinateGraph& coordinates = graph_.coordinates;
    const auto incoming = coordinates.incoming(original);
    if (!incoming || graph_.has(Property::Resolved))
        return original;

    Edge edge = coordinates[*incoming];
    bool changed = false;
    const auto update = [&](auto& part) {
        const auto copy = (*this)(part);
        changed = changed || copy != part;
        part = copy;
    };
    for (DimensionId& input : edge.inputs)
        update(input);
    std::visit(Overloaded{[&](Lookup& m) { update(m.index); }, [&](Formula& m) { update(m.index); }, [](auto&) {}},
               edge.mapping);

    for (DimensionId& output : edge.outputs) {
        const Dimension dimension = coordinates[output];
        const DimensionId copy = changed ? coordinates.add(dimension.kind, dimension.name, dimension.extent) : output;
        dimensions_.emplace(output, copy);
        output = copy;
    }
    if (changed)
        coordinates.connect(edge.mapping, edge.inputs, edge.outputs);
    return dimensions_.at(original);
}

void Cloner::renameResult(OperationId original, Operation& copy) {
    const auto renew = [&](Expr& result) {
        if (!result)
            return;
        const Variable v = *result.asVariable();
        const Expr fresh = graph_.local(v.name, v.type, (*this)(v.lowest), (*this)(v.highest));
        rename(result, fresh);
        result = fresh;
    };
    if (auto* loop = std::get_if<op::ForLoop>(&copy)) {
        if (graph_.has(Property::Resolved))
            return renew(loop->variable);
        const DimensionId counted = graph_.dimensionOf(original);
        const Dimension dimension = graph_.coordinates[counted];
        rename(counted, graph_.coordinates.add(dimension.kind, dimension.name, dimension.extent));
        loop->variable = graph_.coordinates.variable(dimensions_.at(counted));
        return;
    }
    std::visit(
        [&](auto& operation) {
            if constexpr (requires { operation.result; })
                renew(operation.result);
            if constexpr (requires { operation.results; })
                for (Expr& result : operation.results)
                    renew(result);
        },
        copy);
}

OperationId Cloner::operator()(OperationId original) {
    Operation copy = graph_.control[original];
    forEachExpr(copy, [&](Expr& e) { e = (*this)(e); });
    renameResult(original, copy);
    if (auto* declare = std::get_if<op::Declare>(&copy))
        declare->storage = storages_[declare->storage] = graph_.addStorage(graph_[declare->storage]);
    if (op::Place* place = placeOf(copy); place && storages_.contains(place->storage))
        place->storage = storages_.at(place->storage);

    if (auto* dot = std::get_if<op::Dot>(&copy))
        for (op::TileView* tile : {&dot->sums, &dot->left, &dot->right})
            if (storages_.contains(tile->storage))
                tile->storage = storages_.at(tile->storage);
    const OperationId id = operations_[original] = graph_.control.add(std::move(copy));
    for (const Mapper::Tie& tie : graph_.mapper.ties(original))
        graph_.mapper.tie(id, tie.role, (*this)(tie.dimension));
    std::vector<OperationId> body = graph_.control.body(original);
    for (OperationId& child : body)
        child = (*this)(child);
    graph_.control.setBody(id, body);
    return id;
}

} // namespace tileroll
