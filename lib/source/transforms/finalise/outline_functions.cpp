#include "transforms/finalise.hpp"

#include "analysis/queries.hpp"
#include "analysis/scopes.hpp"

#include <algorithm>

namespace tileroll {
namespace {

struct Outline {
    std::vector<OperationId> operations;
    std::string name;
};

bool usesOuterRegisters(const KernelGraph& graph, OperationId scope) {
    return std::ranges::any_of(OuterUses(graph, scope).storages,
                               [&](StorageId id) { return graph[id].kind == Storage::Kind::Register; });
}

class OutlineFunctions : public SiteTransform<Outline> {
public:
    OutlineFunctions()
        : SiteTransform("outline_functions", Need::Optimising, "parts to compile by themselves",
                        {.needs = {Property::ParametersBound}}) {}

private:
    std::vector<Outline> find(const KernelGraph& graph) const override {
        std::vector<Outline> found;
        if (!graph.machine.callsCheaply)
            return found;
        for (const Path& path : graph.paths) {
            if (!graph.control.parent(path.root))
                continue;
            const std::string& section = graph.sections[path.section].name;
            if (hasManyPaths(graph) && !usesOuterRegisters(graph, path.root))
                found.push_back({graph.control.body(path.root), path.name + "_path_of_" + section});
            if (path.product && std::ranges::count(graph.control.ancestors(path.product->depthLoop), path.root) > 0 &&
                !usesOuterRegisters(graph, path.product->depthLoop))
                found.push_back({{path.product->depthLoop}, "product_of_" + section});
        }
        return found;
    }

    void change(KernelGraph& graph, const Outline& outline) const override {
        const OperationId function = graph.control.wrap(outline.operations.front(), op::Function{outline.name});
        graph.control.setBody(function, outline.operations);
    }
};

} // namespace

std::unique_ptr<Transform> makeOutlineFunctions() {
    return std::make_unique<OutlineFunctions>();
}

} // namespace tileroll
