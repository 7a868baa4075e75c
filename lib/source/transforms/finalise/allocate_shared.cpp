#include "transforms/finalise.hpp"

#include <algorithm>

namespace tileroll {
namespace {

constexpr std::int64_t alignment = 16;

struct Placement {
    OperationId declare;
    std::int64_t begin;
    std::int64_t end;
};

/// Gives the end of what `parent` and all in it take, from `begin` on.
std::int64_t place(const KernelGraph& graph, OperationId parent, std::int64_t begin,
                   std::vector<Placement>& placements) {
    std::int64_t end = begin;
    for (const OperationId id : graph.control.body(parent)) {
        const auto* declare = graph.control.find<op::Declare>(id);
        if (declare && graph[declare->storage].kind == Storage::Kind::Shared) {
            const std::int64_t bytes = graph[declare->storage].size * sizeOf(graph[declare->storage].type);
            placements.push_back({id, begin, begin + (bytes + alignment - 1) / alignment * alignment});
            begin = placements.back().end;
        }
        end = std::max(end, place(graph, id, begin, placements));
    }
    return end;
}

class AllocateShared : public SiteTransform<Placement> {
public:
    AllocateShared()
        : SiteTransform("allocate_shared", Need::Required, "shared arrays", {.needs = {Property::ParametersBound}}) {}

private:
    std::vector<Placement> find(const KernelGraph& graph) const override {
        std::vector<Placement> placements;
        place(graph, ControlGraph::root(), 0, placements);
        return placements;
    }

    void change(KernelGraph& graph, const Placement& placement) const override {
        if (graph.machine.hasWorkitems)
            graph.control.get<op::Declare>(placement.declare).base = placement.begin;
        graph.sharedBytes = std::max(graph.sharedBytes, placement.end);
    }
};

} // namespace

std::unique_ptr<Transform> makeAllocateShared() {
    return std::make_unique<AllocateShared>();
}

} // namespace tileroll
