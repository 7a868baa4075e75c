#include "transforms/product.hpp"

#include "analysis/queries.hpp"

#include <utility>

namespace tileroll {
namespace {

class PrefetchFactors : public SiteTransform<std::size_t> {
public:
    PrefetchFactors()
        : SiteTransform("prefetch_factors", Need::Optimising, "loops over blocks of factors",
                        {.needs = {Property::Tiled}, .precedes = {Property::Resolved}}) {}

private:
    std::vector<std::size_t> find(const KernelGraph& graph) const override {
        return pathsWhere(graph, [](const Path& path) { return path.product && !path.product->fetches.empty(); });
    }

    void change(KernelGraph& graph, const std::size_t& site) const override {
        TiledProduct& product = *graph.paths[site].product;
        const OperationId id = product.depthLoop;
        const op::ForLoop loop = graph.control.get<op::ForLoop>(id);
        const std::vector<OperationId> fetches = std::exchange(product.fetches, {});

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
        graph.control.insertBefore(product.multiplication,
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
