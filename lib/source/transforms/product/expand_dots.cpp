#include "transforms/product.hpp"
#include "transforms/product/vector_unit.hpp"
#include "transforms/product/wave_grid.hpp"

namespace tileroll {
namespace {

class ExpandDots : public SiteTransform<OperationId> {
public:
    ExpandDots()
        : SiteTransform(
              "expand_dots", Need::Required, "products of tiles",
              {.needs = {Property::Tiled}, .precedes = {Property::Resolved}, .establishes = {Property::DotsExpanded}}) {
    }

private:
    std::vector<OperationId> find(const KernelGraph& graph) const override { return graph.control.all<op::Dot>(); }

    void change(KernelGraph& graph, const OperationId& id) const override {
        const op::Dot dot = graph.control.get<op::Dot>(id);
        const Block body = graph.machine.hasWorkitems ? expandForWaves(graph, dot) : expandForVectors(graph, dot);
        // It keeps its number, by which a path knows its multiplication.
        graph.control[id] = op::Conditional{boolean(true)};
        graph.control.setBody(id, body.operations());
    }
};

} // namespace

std::unique_ptr<Transform> makeExpandDots() {
    return std::make_unique<ExpandDots>();
}
} // namespace tileroll
