#include "transforms/tiling.hpp"

#include <algorithm>

namespace tileroll {
namespace {

class DropRedundantPaths : public SiteTransform<OperationId> {
public:
    DropRedundantPaths()
        : SiteTransform("drop_redundant_paths", Need::Optimising, "redundant paths", {.precedes = {Property::Tiled}}) {}

private:
    std::vector<OperationId> find(const KernelGraph& graph) const override {
        std::vector<OperationId> roots;
        for (const Path& path : graph.paths)
            if (path.mayAssume && !path.useVectors && !path.transposes)
                roots.push_back(path.root);
        return roots;
    }

    void change(KernelGraph& graph, const OperationId& root) const override {
        graph.control.replace(root, {});
        graph.paths.erase(std::ranges::find(graph.paths, root, &Path::root));
    }
};

} // namespace

std::unique_ptr<Transform> makeDropRedundantPaths() {
    return std::make_unique<DropRedundantPaths>();
}

} // namespace tileroll
