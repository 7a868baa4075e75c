#include "transforms/finalise.hpp"

#include "support/check.hpp"

#include <set>

namespace tileroll {
namespace {

using Role = Mapper::Role;

/// Makes a loop count through `counted` directly: for (t = w; t < tiles; t += workgroups).
void countThrough(KernelGraph& graph, op::ForLoop& loop, DimensionId counted, IndexWalker& walker) {
    const Expr index = walker.definition(counted);
    loop.step = coefficientOf(index, loop.variable);
    check(bool(loop.step), "a loop moves its limit in equal steps");
    loop.begin = index - loop.step * loop.variable;
    const Expr& limit = graph.coordinates[counted].extent;
    const bool coversAll = loop.end == ceilDiv(limit, loop.step);
    loop.end = coversAll ? limit : min(limit, loop.begin + loop.step * loop.end);
    loop.variable = graph.coordinates.variable(counted);
}

class ResolveIndices : public Transform {
public:
    std::string name() const override { return "resolve_indices"; }
    Contract contract() const override {
        return {.needs = {Property::Distributed, Property::DotsExpanded, Property::WorkitemsMapped,
                          Property::FoldsExpanded},
                .establishes = {Property::Resolved}};
    }
    bool isOptimising() const override { return false; }

    Outcome stage(const KernelGraph& graph) override {
        named_.clear();
        for (const OperationId id : graph.control.descendants())
            if (const auto dimension =
                    graph.mapper.find(id, graph.control.find<op::Assign>(id) ? Role::Defines : Role::Until))
                named_.insert(*dimension);
        return {!graph.has(Property::Resolved), graph.has(Property::Resolved) ? "they are resolved already" : ""};
    }

    void commit(KernelGraph& graph) override {
        IndexWalker walker(graph.coordinates, [this](DimensionId id) { return named_.contains(id); });
        for (const OperationId id : graph.control.descendants()) {
            Operation& operation = graph.control[id];
            forEachExpr(operation, [&](Expr& e) { e = walker.resolve(e); });
            if (op::Place* place = placeOf(operation))
                resolvePlace(graph.mapper, id, *place, walker);
            if (auto* assign = std::get_if<op::Assign>(&operation); assign && !assign->value)
                assign->value = walker.definition(*graph.mapper.find(id, Role::Defines));
            if (const auto counted = graph.mapper.find(id, Role::Until))
                countThrough(graph, std::get<op::ForLoop>(operation), *counted, walker);
        }
        graph.edgeGuards = walker.edgeGuards();
    }

private:
    static void resolvePlace(const Mapper& mapper, OperationId id, op::Place& place, IndexWalker& walker) {
        if (const auto address = mapper.find(id, Role::Address)) {
            place.offset = walker.index(*address);
            place.guard = place.guard & walker.guard(*address);
        }
        for (const DimensionId axis : mapper.all(id, Role::Within))
            place.guard = place.guard & walker.guard(axis);
    }

    std::set<DimensionId> named_;
};

} // namespace

std::unique_ptr<Transform> makeResolveIndices() {
    return std::make_unique<ResolveIndices>();
}

} // namespace tileroll
