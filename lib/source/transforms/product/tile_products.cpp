#include "transforms/product.hpp"

#include "analysis/queries.hpp"
#include "transforms/product/product.hpp"

#include <bit>

namespace tileroll {
namespace {

class TileProducts : public SiteTransform<std::size_t> {
public:
    TileProducts()
        : SiteTransform("tile_products", Need::Optimising, "paths that multiply matrices",
                        {.precedes = {Property::Tiled}}) {}

private:
    std::vector<std::size_t> find(const KernelGraph& graph) const override {
        if (!std::has_single_bit(unsigned(graph.workgroupSize)))
            return {};
        return pathsWhere(graph, [&](const Path& path) { return isMatrixProduct(graph, path); });
    }

    void change(KernelGraph& graph, const std::size_t& site) const override {
        Path& path = graph.paths[site];
        const Product product(graph, path);
        const Block tile =
            graph.machine.hasWorkitems ? tileForWaves(graph, path, product) : tileForVectors(graph, path, product);
        graph.control.setBody(path.top, tile.operations());
        path.tiled = true;
    }
};

} // namespace

std::unique_ptr<Transform> makeTileProducts() {
    return std::make_unique<TileProducts>();
}

} // namespace tileroll
