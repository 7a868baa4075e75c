#include <tileroll/unstable/coordinate_graph.hpp>

#include "support/stack.hpp"

#include "support/check.hpp"

#include <algorithm>

namespace tileroll {
namespace {

bool usesLocal(const Expr& e) {
    return std::ranges::any_of(variablesOf(e), [](const Expr& v) { return v.asVariable()->origin == Origin::Local; });
}

template <class Id, class Node, class Nodes>
std::vector<Id> idsOf(const Nodes& nodes) {
    std::vector<Id> ids;
    for (std::size_t i = 0; i < nodes.size(); ++i)
        if (std::holds_alternative<Node>(nodes[i]))
            ids.push_back(Id(i));
    return ids;
}

} // namespace

DimensionId CoordinateGraph::add(Dimension::Kind kind, std::string name, Expr extent) {
    nodes_.emplace_back(Dimension{kind, std::move(name), std::move(extent)});
    return DimensionId{digraph_.addVertex()};
}

EdgeId CoordinateGraph::connect(Edge::Mapping mapping, std::vector<DimensionId> inputs,
                                std::vector<DimensionId> outputs) {
    for (const DimensionId output : outputs)
        check(!incoming(output), "a dimension has one incoming edge");
    const int vertex = digraph_.addVertex();
    for (const DimensionId input : inputs)
        digraph_.addArc(int(input), vertex);
    for (const DimensionId output : outputs)
        digraph_.addArc(vertex, int(output));
    nodes_.emplace_back(Edge{std::move(mapping), std::move(inputs), std::move(outputs)});
    return EdgeId{vertex};
}

DimensionId CoordinateGraph::derive(const Expr& index) {
    if (const Variable* v = index.asVariable(); v && v->origin == Origin::Dimension)
        return DimensionId{v->id};
    if (const auto known = derived_.find(index); known != derived_.end())
        return known->second;
    const DimensionId id = deriveAnew(index);
    derived_.emplace(index, id);
    return id;
}

DimensionId CoordinateGraph::deriveAnew(const Expr& index) {
    if (stackIsLow())
        return onNewStack([&] { return deriveAnew(index); });
    std::vector<DimensionId> inputs = dimensionsIn(index);
    if (usesLocal(index))
        return deriveBy(Lookup{index}, inputs);

    if ((index.op() == Op::FloorDiv || index.op() == Op::Mod) && dimensionsIn(index.operand(1)).empty()) {
        const Expr& dividend = index.operand(0);
        const Expr& divisor = index.operand(1);
        const DimensionId whole = derive(dividend);
        const DimensionId quotient = add(Dimension::Kind::Linear, "");
        const DimensionId remainder = add(Dimension::Kind::Linear, "", divisor);
        connect(Tile{}, {whole}, {quotient, remainder});
        derived_.emplace(floorDiv(dividend, divisor), quotient);
        derived_.emplace(mod(dividend, divisor), remainder);
        return index.op() == Op::FloorDiv ? quotient : remainder;
    }
    if (inputs.size() == 1) {
        const Expr input = variable(inputs[0]);
        if (const Expr scale = coefficientOf(index, input))
            return deriveBy(Affine{scale, index - scale * input}, inputs);
    }
    if (inputs.size() == 2) {
        for (int attempt = 0; attempt < 2; ++attempt, std::swap(inputs[0], inputs[1])) {
            const Expr& inner = (*this)[inputs[1]].extent;
            if (inner && index == variable(inputs[0]) * inner + variable(inputs[1]))
                return deriveBy(Flatten{}, inputs);
        }
    }
    return deriveBy(Formula{index}, inputs);
}

DimensionId CoordinateGraph::deriveBy(Edge::Mapping mapping, std::vector<DimensionId> inputs) {
    const DimensionId id = add(Dimension::Kind::Linear, "");
    connect(std::move(mapping), std::move(inputs), {id});
    return id;
}

Expr CoordinateGraph::variable(DimensionId id) const {
    const Dimension& dimension = (*this)[id];
    Variable description{.origin = Origin::Dimension, .name = dimension.name, .id = int(id)};
    if (dimension.extent) {
        description.lowest = 0;
        description.highest = dimension.extent - 1;
    }
    return tileroll::variable(std::move(description));
}

std::vector<DimensionId> CoordinateGraph::dimensionsIn(const Expr& e) {
    std::vector<DimensionId> found;
    for (const Expr& v : variablesOf(e))
        if (v.asVariable()->origin == Origin::Dimension)
            found.push_back(DimensionId{v.asVariable()->id});
    return found;
}

std::optional<EdgeId> CoordinateGraph::incoming(DimensionId id) const {
    const std::vector<int> edges = digraph_.predecessors(int(id));
    return edges.empty() ? std::nullopt : std::optional(EdgeId{edges.front()});
}

std::vector<DimensionId> CoordinateGraph::dimensions() const {
    return idsOf<DimensionId, Dimension>(nodes_);
}

std::vector<EdgeId> CoordinateGraph::edges() const {
    return idsOf<EdgeId, Edge>(nodes_);
}

} // namespace tileroll
