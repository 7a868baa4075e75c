#include "transforms/product.hpp"

#include "transforms/product/product.hpp"

#include <algorithm>

namespace tileroll {
namespace {

class PrefetchFactors : public SiteTransform<std::size_t> {
public:
    PrefetchFactors() : SiteTransform("prefetch_factors", Need::Optimising, "loops over blocks of factors") {}

private:
    std::vector<std::size_t> find(const KernelGraph& graph) const override {
        return graph.machine.isGpu() ? pathsWithTiledProducts(graph) : std::vector<std::size_t>();
    }

    void change(KernelGraph& graph, const std::size_t& site) const override {
        const OperationId id = tiledProductOf(graph, graph.paths[site])->depthLoop;
        const op::ForLoop loop = graph.control.get<op::ForLoop>(id);
        const std::vector<OperationId> body = graph.control.body(id);
        const auto isBarrier = [&](OperationId operation) { return graph.control.find<op::Barrier>(operation); };
        const std::vector fetches(body.begin(), std::ranges::find_if(body, isBarrier));

        const auto fetchesOf = [&](const Expr& step) {
            Cloner cloner(graph);
            cloner.rename(graph.dimensionOf(id), graph.coordinates.derive(step));
            std::vector<OperationId> copies;
            for (const OperationId fetch : fetches)
                copies.push_back(cloner(fetch));
            return copies;
        };
        graph.control.insertBefore(id, fetchesOf(loop.begin));
        const Expr next = loop.variable + 1;
        graph.control.insertAfter(*std::find_if(body.rbegin(), body.rend(), isBarrier),
                                  {graph.control.add(op::Conditional{less(next, loop.end)}, fetchesOf(next))});
        for (const OperationId fetch : fetches)
            graph.control.replace(fetch, {});
    }
};

} // namespace

std::unique_ptr<Transform> makePrefetchFactors() {
    return std::make_unique<PrefetchFactors>();
}

} // namespace tileroll
