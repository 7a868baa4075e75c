#include "transforms/product.hpp"

#include "transforms/product/product.hpp"

#include <fmt/format.h>

namespace tileroll {
namespace {

class RenumberWorkgroups : public Transform {
public:
    std::string name() const override { return "renumber_workgroups"; }
    Contract contract() const override { return {.needs = {Property::Tiled}, .precedes = {Property::Distributed}}; }

    Outcome stage(const KernelGraph& graph) override {
        if (graph.machine.chiplets == 1)
            return {false, "the target has no chiplets"};
        if (!graph.loopingWorkgroup || pathsWithTiledProducts(graph).empty())
            return {false, "no workgroups loop over the tiles of a product"};
        return {true, fmt::format("chiplets: {}", graph.machine.chiplets)};
    }

    void commit(KernelGraph& graph) override {
        const int chiplets = graph.machine.chiplets;
        const DimensionId dealt = graph.coordinates.add(Dimension::Kind::Linear, "dealt_worker", graph.workgroups);
        const Expr number = graph.coordinates.variable(dealt);
        const Expr chiplet = mod(number, chiplets);
        const Expr before =
            chiplet * floorDiv(graph.workgroups, chiplets) + min(chiplet, mod(graph.workgroups, chiplets));
        graph.coordinates.connect(Formula{before + floorDiv(number, chiplets)}, {dealt}, {*graph.loopingWorkgroup});
        graph.loopingWorkgroup = dealt;
    }
};

} // namespace

std::unique_ptr<Transform> makeRenumberWorkgroups() {
    return std::make_unique<RenumberWorkgroups>();
}

} // namespace tileroll
