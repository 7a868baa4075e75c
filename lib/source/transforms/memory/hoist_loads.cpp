#include "transforms/memory.hpp"

#include "analysis/scopes.hpp"

namespace tileroll {
namespace {

struct Hoist {
    OperationId load;
    /// The outermost loop that it leaves.
    OperationId loop;
};

void findHoists(const KernelGraph& graph, const Path& path, std::vector<Hoist>& found) {
    std::unordered_set<int> written;
    for (const OperationId id : graph.control.all<op::Store>(path.top))
        written.insert(graph[graph.control.get<op::Store>(id).place.storage].buffer);

    std::map<OperationId, Definitions> definitions;
    for (const OperationId id : graph.control.all<op::Load>(path.top)) {
        const auto& load = graph.control.get<op::Load>(id);
        const Storage& storage = graph[load.place.storage];
        if (storage.kind != Storage::Kind::Global || written.contains(storage.buffer))
            continue;
        std::optional<OperationId> left;
        for (const OperationId above : graph.control.ancestors(id)) {
            if (above == path.top || !graph.control.find<op::ForLoop>(above))
                break;
            Definitions& inside = definitions.try_emplace(above, graph, above).first->second;
            if (inside.areUsedBy(load.place.offset) || inside.areUsedBy(load.place.guard))
                break;
            inside.variables.erase(load.result);
            left = above;
        }
        if (left)
            found.push_back({id, *left});
    }
}

class HoistLoads : public SiteTransform<Hoist> {
public:
    HoistLoads() : SiteTransform("hoist_loads", Need::Optimising, "loads that a loop repeats") {}

private:
    std::vector<Hoist> find(const KernelGraph& graph) const override {
        std::vector<Hoist> found;
        for (const Path& path : graph.paths)
            findHoists(graph, path, found);
        return found;
    }

    void change(KernelGraph& graph, const Hoist& hoist) const override {
        graph.control.insertBefore(hoist.loop, {hoist.load});
    }
};

} // namespace

std::unique_ptr<Transform> makeHoistLoads() {
    return std::make_unique<HoistLoads>();
}

} // namespace tileroll
