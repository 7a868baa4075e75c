#include "transforms/product.hpp"
#include "transforms/product/product.hpp"

#include <algorithm>
#include <unordered_map>

namespace tileroll {
namespace {

struct Copies {
    OperationId root;
    /// Loads, each with the store that is its only use.
    std::vector<std::pair<OperationId, OperationId>> pairs{};
};

Copies copiesIn(const KernelGraph& graph, OperationId root) {
    std::unordered_map<Expr, int> uses;
    std::unordered_map<Expr, OperationId> loads;
    for (const OperationId id : graph.control.descendants(root)) {
        for (const Expr& e : expressionsOf(graph.control[id]))
            for (const Expr& used : variablesOf(e))
                ++uses[used];
        const auto* load = graph.control.find<op::Load>(id);
        if (load && graph[load->place.storage].kind == Storage::Kind::Global && !load->place.endLane &&
            load->result.type().lanes * sizeOf(load->result.type().element) == graph.machine.vectorBytes)
            loads.emplace(load->result, id);
    }
    Copies found{root};
    for (const OperationId id : graph.control.all<op::Store>(root)) {
        const auto& store = graph.control.get<op::Store>(id);
        if (graph[store.place.storage].kind == Storage::Kind::Shared && !store.place.endLane &&
            loads.contains(store.value) && uses.at(store.value) == 1)
            found.pairs.emplace_back(loads.at(store.value), id);
    }
    return found;
}

class CopyAsynchronously : public SiteTransform<Copies> {
public:
    CopyAsynchronously()
        : SiteTransform("copy_asynchronously", Need::Optimising, "paths that copy factors to shared memory",
                        {.needs = {Property::Resolved}, .precedes = {Property::ParametersBound}}) {}

private:
    std::vector<Copies> find(const KernelGraph& graph) const override {
        std::vector<Copies> found;
        // Staged factors are read only after a barrier, and no launch writes a tensor that it multiplies.
        for (const Path& path : graph.paths)
            if (graph.machine.copiesAsynchronously && (path.product || path.attends))
                if (Copies copies = copiesIn(graph, path.root); !copies.pairs.empty())
                    found.push_back(std::move(copies));
        return found;
    }

    void change(KernelGraph& graph, const Copies& copies) const override {
        for (const auto& [load, store] : copies.pairs) {
            const op::Load source = graph.control.get<op::Load>(load);
            graph.control[store] = op::Copy{graph.control.get<op::Store>(store).place, source.place};
            graph.control.replace(load, {});
        }
        for (const OperationId barrier : graph.control.all<op::Barrier>(copies.root))
            graph.control.insertBefore(barrier, {graph.control.add(op::AwaitCopies{})});
    }
};

} // namespace

std::unique_ptr<Transform> makeCopyAsynchronously() {
    return std::make_unique<CopyAsynchronously>();
}
} // namespace tileroll
