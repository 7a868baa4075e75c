#include <tileroll/unstable/coordinate_graph.hpp>

#include "graph/without_division.hpp"
#include "support/check.hpp"
#include "support/stack.hpp"

namespace tileroll {

IndexWalker::IndexWalker(const CoordinateGraph& graph, Stop stopsAt) : graph_(graph), stopsAt_(std::move(stopsAt)) {}

bool IndexWalker::endsAt(DimensionId id) const {
    return !graph_.incoming(id) || (stopsAt_ && stopsAt_(id));
}

Expr IndexWalker::index(DimensionId id) {
    if (stackIsLow())
        return onNewStack([&] { return index(id); });
    if (const auto known = indices_.find(id); known != indices_.end())
        return known->second;
    if (!endsAt(id))
        return indices_[id] = definition(id);
    // The only tile along an axis would otherwise hide how its addresses are aligned.
    const bool isOnlyTile =
        graph_[id].kind == Dimension::Kind::MacroTileNumber && graph_[id].extent == Expr(1) && graph_.incoming(id);
    return indices_[id] = isOnlyTile ? 0 : graph_.variable(id);
}

Expr IndexWalker::definition(DimensionId id) {
    const Edge& edge = graph_[graph_.incoming(id).value()];
    const auto flatten = [&](const Flatten&) {
        Expr sum = index(edge.inputs.front());
        for (std::size_t i = 1; i < edge.inputs.size(); ++i)
            sum = sum * graph_[edge.inputs[i]].extent + index(edge.inputs[i]);
        return sum;
    };
    const auto tile = [&](const Tile&) {
        Expr rest = index(edge.inputs.front());
        for (std::size_t i = edge.outputs.size() - 1; edge.outputs[i] != id; --i)
            rest = floorDiv(rest, graph_[edge.outputs[i]].extent);
        return id == edge.outputs.front() ? rest : mod(rest, graph_[id].extent);
    };
    const auto join = [&](const Join& mapping) {
        Expr sum = 0;
        for (std::size_t i = 0; i < edge.inputs.size(); ++i)
            sum = sum + index(edge.inputs[i]) * mapping.strides[i];
        return sum;
    };
    const auto segment = [&](const Segment& mapping) {
        return id == edge.outputs.front() ? mapping.part : index(edge.inputs.front()) - mapping.start;
    };
    return std::visit(Overloaded{flatten, tile, join, segment,
                                 [&](const PassThrough&) { return index(edge.inputs.front()); },
                                 [&](const Affine& a) { return index(edge.inputs.front()) * a.scale + a.offset; },
                                 [&](const Lookup& lookup) { return resolve(lookup.index); },
                                 [&](const Formula& formula) { return resolve(formula.index); }},
                      edge.mapping);
}

Expr IndexWalker::guard(DimensionId id) {
    if (stackIsLow())
        return onNewStack([&] { return guard(id); });
    if (endsAt(id))
        return boolean(true);
    if (const auto known = guards_.find(id); known != guards_.end())
        return known->second;

    const Edge& edge = graph_[graph_.incoming(id).value()];
    if (!canOvershoot(id)) {
        Expr holds = boolean(true);
        for (const DimensionId input : edge.inputs)
            holds = holds & guard(input);
        const auto* join = std::get_if<Join>(&edge.mapping);
        return guards_[id] = join ? holds & insideOf(*join, edge) : holds;
    }
    const Expr inside = withoutDivision(less(index(id), graph_[id].extent),
                                        [](const Expr& term) { return term.time() == Time::Kernel; });
    if (inside.op() == Op::Less)
        edgeGuards_.push_back(inside);
    return guards_[id] = inside & guardUnlessOvershot(id);
}

bool IndexWalker::canOvershoot(DimensionId id) const {
    const auto* flatten = endsAt(id) ? nullptr : std::get_if<Flatten>(&graph_[*graph_.incoming(id)].mapping);
    return flatten && !flatten->exact && graph_[id].extent;
}

// If the outermost input of a Flatten passes its extent, so does the output: one check serves both.
Expr IndexWalker::guardUnlessOvershot(DimensionId id) {
    if (!canOvershoot(id))
        return guard(id);
    const std::vector<DimensionId>& inputs = graph_[*graph_.incoming(id)].inputs;
    Expr holds = guardUnlessOvershot(inputs.front());
    for (std::size_t i = 1; i < inputs.size(); ++i)
        holds = holds & guard(inputs[i]);
    return holds;
}

// Asked of the axes first, whose ranges are known and are guarded already.
Expr IndexWalker::insideOf(const Join& join, const Edge& edge) {
    if (!toAxes_) {
        const CoordinateGraph& graph = graph_;
        toAxes_ = std::make_unique<IndexWalker>(graph, [&graph](DimensionId id) {
            return graph[id].kind == Dimension::Kind::Axis || graph[id].kind == Dimension::Kind::MacroTileNumber;
        });
    }
    Expr inside = boolean(true);
    for (std::size_t i = 0; i < edge.inputs.size(); ++i) {
        if (!join.sizes[i])
            continue;
        const Expr position = toAxes_->index(edge.inputs[i]);
        inside = inside & lessEqual(0, position) & less(position, join.sizes[i]);
    }
    return resolve(inside);
}

Expr IndexWalker::resolve(const Expr& e) {
    if (!e || e.time() != Time::Kernel)
        return e;
    if (const Variable* v = e.asVariable())
        return v->origin == Origin::Dimension ? index(DimensionId{v->id}) : e;
    if (const auto known = resolved_.find(e); known != resolved_.end())
        return known->second;
    std::vector<Expr> operands;
    for (const Expr& operand : e.operands())
        operands.push_back(resolve(operand));
    return resolved_[e] = withOperands(e, std::move(operands));
}

} // namespace tileroll
