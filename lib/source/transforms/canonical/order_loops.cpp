#include "transforms/canonical.hpp"

#include "analysis/access_patterns.hpp"
#include "analysis/queries.hpp"

#include <algorithm>

namespace tileroll {
namespace {

using Nest = std::vector<OperationId>;

Nest ordered(const KernelGraph& graph, Nest nest) {
    const std::vector<AccessPattern> accesses = accessesIn(graph, nest.front());
    const bool storesInside = std::ranges::any_of(
        graph.control.body(nest.back()), [&](OperationId id) { return graph.control.find<op::Store>(id) != nullptr; });
    const bool byStores = storesInside && graph.control.all<op::Fold>(nest.front()).empty();
    const auto leader = heaviest(graph, accesses, [&](const AccessPattern& a) { return a.isStore || !byStores; });
    if (!leader)
        return nest;
    std::map<OperationId, double> strides;
    for (const OperationId loop : nest)
        strides[loop] = typicalStride(*leader, graph.variableOf(loop));
    std::ranges::stable_sort(nest, std::greater(), [&](OperationId loop) { return strides.at(loop); });
    return nest;
}

class OrderLoops : public SiteTransform<Nest> {
public:
    OrderLoops()
        : SiteTransform("order_loops", Need::Optimising, "nests out of order", {.precedes = {Property::Tiled}}) {}

private:
    std::vector<Nest> find(const KernelGraph& graph) const override {
        std::vector<Nest> found;
        for (const Nest& nest : allNests(graph))
            if (Nest better = nest.size() > 1 ? ordered(graph, nest) : nest; better != nest)
                found.push_back(std::move(better));
        return found;
    }

    void change(KernelGraph& graph, const Nest& nest) const override { reorder(graph, nest); }
};

} // namespace

std::unique_ptr<Transform> makeOrderLoops() {
    return std::make_unique<OrderLoops>();
}

} // namespace tileroll
