#include "transforms/memory.hpp"

#include "analysis/queries.hpp"
#include "analysis/scopes.hpp"

#include <tileroll/unstable/dependences.hpp>

#include <algorithm>

namespace tileroll {
namespace {

bool readTheSame(const op::Load& a, const op::Load& b) {
    const auto partsOf = [](const op::Place& p) {
        return std::tie(p.storage, p.offset, p.guard, p.firstLane, p.endLane);
    };
    return partsOf(a.place) == partsOf(b.place) && a.result.type() == b.result.type();
}

class ReuseLoads : public SiteTransform<std::size_t> {
public:
    ReuseLoads()
        : SiteTransform("reuse_loads", Need::Optimising, "paths that hold their rows",
                        {.needs = {Property::Resolved}, .establishes = {Property::LoadsReused}}) {}

private:
    std::vector<std::size_t> find(const KernelGraph& graph) const override {
        return pathsWhere(graph, [](const Path& path) { return path.rows == Path::Rows::InRegisters; });
    }

    void change(KernelGraph& graph, const std::size_t& site) const override {
        const OperationId top = graph.paths[site].top;
        const Dependences dependences(graph, graph.control.descendants(top));
        Aliases aliases;
        std::map<OperationId, std::vector<op::Load>> byBody;
        for (const OperationId id : graph.control.descendants(top)) {
            aliases.replaceIn(graph.control[id]);
            const auto* load = graph.control.find<op::Load>(id);
            if (!load || graph[load->place.storage].kind != Storage::Kind::Global ||
                !dependences.of(id, Dependences::Kind::Flow).empty())
                continue;
            std::vector<op::Load>& held = byBody[*graph.control.parent(id)];
            const auto earlier = std::ranges::find_if(held, [&](const op::Load& l) { return readTheSame(l, *load); });
            if (earlier == held.end()) {
                held.push_back(*load);
                continue;
            }
            aliases.define(load->result, earlier->result);
            graph.control.replace(id, {});
        }
    }
};

} // namespace

std::unique_ptr<Transform> makeReuseLoads() {
    return std::make_unique<ReuseLoads>();
}

} // namespace tileroll
