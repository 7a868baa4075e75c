#include "transforms/product.hpp"

#include "transforms/distribute/tile_numbering.hpp"
#include "transforms/product/product.hpp"

namespace tileroll {
namespace {

class SwizzleTileNumbers : public SiteTransform<std::size_t> {
public:
    SwizzleTileNumbers()
        : SiteTransform("swizzle_tile_numbers", Need::Optimising, "grids of tiles",
                        {.needs = {Property::Tiled}, .precedes = {Property::Distributed}}) {}

private:
    std::vector<std::size_t> find(const KernelGraph& graph) const override {
        std::vector<std::size_t> found = pathsWithTiledProducts(graph);
        std::erase_if(found, [&](std::size_t i) {
            const Path& path = graph.paths[i];
            // A grid that only the device knows would take a real division.
            return graph.machine.costs.productBand == 1 || graph.tiles || path.tileNumbers.size() < 2 ||
                   tilesOf(graph, path).time() > Time::Plan;
        });
        return found;
    }

    void change(KernelGraph& graph, const std::size_t& site) const override {
        const int bandHeight = graph.machine.costs.productBand;
        Path& path = graph.paths[site];
        CoordinateGraph& coordinates = graph.coordinates;
        const DimensionId column = path.tileNumbers.back();
        path.tileNumbers.pop_back();
        const DimensionId row = path.tileNumbers.back();
        const Expr rows = coordinates[row].extent;
        const Expr columns = coordinates[column].extent;
        const DimensionId swizzled = path.tileNumbers.back() =
            coordinates.add(Dimension::Kind::MacroTileNumber, "swizzled_tile", rows * columns);

        const Expr number = coordinates.variable(swizzled);
        const Expr band = floorDiv(floorDiv(number, bandHeight), columns);
        const Expr inBand = number - band * bandHeight * columns;
        // Both divisors are known before the tile is, so neither needs a divide instruction.
        const Expr across = select(less(band, floorDiv(rows, bandHeight)), floorDiv(inBand, bandHeight),
                                   floorDiv(max(inBand, 0), max(mod(rows, bandHeight), 1)));
        coordinates.connect(Formula{across}, {swizzled}, {column});
        const Expr height = min(rows - band * bandHeight, bandHeight);
        coordinates.connect(Formula{band * bandHeight + inBand - coordinates.variable(column) * height},
                            {swizzled, column}, {row});
        graph.control.prepend(path.top, {nameIndex(graph, column), nameIndex(graph, row)});
    }
};

} // namespace

std::unique_ptr<Transform> makeSwizzleTileNumbers() {
    return std::make_unique<SwizzleTileNumbers>();
}

} // namespace tileroll
