#include "transforms/memory.hpp"

#include <tileroll/unstable/dependences.hpp>

#include <algorithm>

namespace tileroll {
namespace {

struct Hoist {
    OperationId load;
    /// The outermost loop that it leaves.
    OperationId loop;
};

void findHoists(const KernelGraph& graph, const Path& path, std::vector<Hoist>& found) {
    const Dependences dependences(graph, graph.control.descendants(path.top));
    std::map<OperationId, OperationId> leaves;
    // Whether it is the loop or in it, after the hoists so far.
    const auto staysIn = [&](OperationId id, OperationId loop) {
        const auto left = leaves.find(id);
        return id == loop ||
               std::ranges::count(graph.control.ancestors(left == leaves.end() ? id : left->second), loop) > 0;
    };
    for (const OperationId id : graph.control.all<op::Load>(path.top)) {
        if (graph[placeOf(graph.control[id])->storage].kind != Storage::Kind::Global ||
            !dependences.of(id, Dependences::Kind::Flow).empty())
            continue;
        const std::vector<OperationId> sources = dependences.of(id, Dependences::Kind::Value);
        for (const OperationId above : graph.control.ancestors(id)) {
            if (above == path.top || !graph.control.find<op::ForLoop>(above) ||
                std::ranges::any_of(sources, [&](OperationId source) { return staysIn(source, above); }))
                break;
            // Leaving a block that runs once would only hold a register for longer.
            if (graph.control.get<op::ForLoop>(above).end != Expr(1))
                leaves[id] = above;
        }
        if (leaves.contains(id))
            found.push_back({id, leaves.at(id)});
    }
}

class HoistLoads : public SiteTransform<Hoist> {
public:
    HoistLoads()
        : SiteTransform("hoist_loads", Need::Optimising, "loads that a loop repeats",
                        {.needs = {Property::Resolved}, .precedes = {Property::Vectorised, Property::Unrolled}}) {}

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
