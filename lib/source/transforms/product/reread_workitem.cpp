#include "transforms/product.hpp"

#include "analysis/queries.hpp"

namespace tileroll {
namespace {

class RereadWorkitem : public SiteTransform<std::size_t> {
public:
    RereadWorkitem()
        : SiteTransform("reread_workitem", Need::Optimising, "paths in a tile loop", {.needs = {Property::Resolved}}) {}

private:
    std::vector<std::size_t> find(const KernelGraph& graph) const override {
        if (!graph.machine.hasWorkitems || !graph.persistent)
            return {};
        return pathsWhere(graph, [](const Path&) { return true; });
    }

    void change(KernelGraph& graph, const std::size_t& site) const override {
        const OperationId root = graph.paths[site].root;
        const Expr workitem = graph.coordinates.variable(graph.workitem);
        const Expr hidden = cast(Type::index(), call(DataType::I32, "opaque", {cast(DataType::I32, workitem)}));
        const Expr copy = graph.local("workitem_in_path", Type::index(), 0, graph.workgroupSize - 1);
        Rewriter rewriter(Substitution{{workitem, copy}});
        graph.control.rewrite(root, rewriter);
        // The remainder tells the compiler the range again.
        graph.control.prepend(root, {graph.control.add(op::Assign{copy, mod(hidden, graph.workgroupSize)})});
    }
};

} // namespace

std::unique_ptr<Transform> makeRereadWorkitem() {
    return std::make_unique<RereadWorkitem>();
}

} // namespace tileroll
