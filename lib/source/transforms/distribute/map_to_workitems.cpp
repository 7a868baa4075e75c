#include "transforms/distribute.hpp"

#include "analysis/queries.hpp"

#include <algorithm>

namespace tileroll {
namespace {

using Kind = op::ForLoop::Kind;
using Nest = std::vector<OperationId>;
constexpr int mostUnrolled = 16;

class MapToWorkitems : public SiteTransform<Nest> {
public:
    MapToWorkitems()
        : SiteTransform("map_to_workitems", Need::Required, "parallel nests",
                        {.needs = {Property::Tiled},
                         .precedes = {Property::Resolved},
                         .establishes = {Property::WorkitemsMapped}}) {}

private:
    std::vector<Nest> find(const KernelGraph& graph) const override {
        const auto isParallel = [&](OperationId id) { return isLoopOfKind(graph, id, Kind::Parallel); };
        std::vector<Nest> nests;
        for (const OperationId loop : loopsOfKind(graph, Kind::Parallel)) {
            if (std::ranges::any_of(graph.control.ancestors(loop), isParallel))
                continue;
            Nest& nest = nests.emplace_back(nestFrom(graph, loop));
            nest.erase(std::ranges::find_if_not(nest, isParallel), nest.end());
        }
        return nests;
    }

    void change(KernelGraph& graph, const Nest& nest) const override {
        bool hasSerialLoop = false;
        for (const OperationId loop : graph.control.all<op::ForLoop>(nest.back())) {
            if (isLoopOfKind(graph, loop, Kind::Parallel))
                setKind(graph, loop, Kind::Serial);
            hasSerialLoop = hasSerialLoop || isLoopOfKind(graph, loop, Kind::Serial);
        }
        if (!graph.machine.hasWorkitems) {
            for (const OperationId loop : nest)
                setKind(graph, loop, Kind::Serial);
            return;
        }
        const SplitLoops loops = split(graph, fuse(graph, nest), graph.workgroupSize, false, {"_round", "_workitem"});
        bind(graph, loops.inner, graph.workitem);
        graph.control.get<op::ForLoop>(loops.outer).name = "turn";
        const auto rounds = graph.extentOf(loops.outer).asInteger();
        const bool unrolls = rounds && *rounds <= (mostUnrolled >> graph.shrink) && !hasSerialLoop;
        setKind(graph, loops.outer, unrolls ? Kind::Unrolled : Kind::Serial);
    }
};

} // namespace

std::unique_ptr<Transform> makeMapToWorkitems() {
    return std::make_unique<MapToWorkitems>();
}

} // namespace tileroll
