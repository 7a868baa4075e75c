#include "transforms/vector.hpp"

#include "analysis/queries.hpp"

#include <tileroll/unstable/dependences.hpp>

#include <algorithm>

namespace tileroll {
namespace {

/// Moves loads from tensors to the front, unless they need something that stays behind.
void putLoadsFirst(const KernelGraph& graph, std::vector<OperationId>& operations) {
    std::vector<OperationId> all = operations;
    for (const OperationId id : operations)
        std::ranges::copy(graph.control.descendants(id), std::back_inserter(all));
    const Dependences dependences(graph, all);
    std::set<OperationId> moved;
    const auto isMoved = [&](OperationId id) { return moved.contains(id); };
    std::vector<OperationId> loads;
    std::vector<OperationId> others;
    bool isOrdered = false;
    for (const OperationId id : operations) {
        const auto* load = graph.control.find<op::Load>(id);
        isOrdered = isOrdered || graph.control.find<op::Barrier>(id) || graph.control.find<op::Declare>(id);
        if (load && !isOrdered && graph[load->place.storage].kind == Storage::Kind::Global &&
            dependences.of(id, Dependences::Kind::Flow).empty() &&
            std::ranges::all_of(dependences.of(id, Dependences::Kind::Value), isMoved))
            moved.insert(id);
        (isMoved(id) ? loads : others).push_back(id);
    }
    operations = std::move(loads);
    operations.insert(operations.end(), others.begin(), others.end());
}

class Unroll : public SiteTransform<OperationId> {
public:
    Unroll()
        : SiteTransform("unroll", Need::Optimising, "unrolled loops",
                        {.needs = {Property::Resolved}, .establishes = {Property::Unrolled}}) {}

private:
    std::vector<OperationId> find(const KernelGraph& graph) const override {
        std::vector<OperationId> loops = loopsOfKind(graph, op::ForLoop::Kind::Unrolled);
        std::ranges::reverse(loops); // inner ones first
        return loops;
    }

    void change(KernelGraph& graph, const OperationId& id) const override {
        const op::ForLoop loop = graph.control.get<op::ForLoop>(id);
        const std::vector<OperationId> body = graph.control.body(id);
        std::vector<OperationId> copies;
        for (std::int64_t i = loop.begin.asInteger().value(); i < loop.end.asInteger().value(); ++i) {
            Cloner cloner(graph);
            cloner.rename(loop.variable, i);
            for (const OperationId operation : body)
                copies.push_back(cloner(operation));
        }
        putLoadsFirst(graph, copies);
        graph.control.replace(id, copies);
    }
};

} // namespace

std::unique_ptr<Transform> makeUnroll() {
    return std::make_unique<Unroll>();
}

} // namespace tileroll
