#include "transforms/memory.hpp"

#include "analysis/access_patterns.hpp"

namespace tileroll {
namespace {

struct NextRowLoad {
    OperationId load;
    Expr row;
    int lanes;
};

void findSites(const KernelGraph& graph, const std::vector<OperationId>& rows, std::vector<NextRowLoad>& found) {
    const Expr row = graph.variableOf(rows.front());
    std::map<StorageId, OperationId> firstPass;
    std::map<StorageId, NextRowLoad> lastLoad;
    for (const OperationId pass : graph.control.body(rows.back())) {
        for (const AccessPattern& access : accessesIn(graph, pass)) {
            const auto* load = graph.control.find<op::Load>(access.operation);
            if (!load || !dependsOn(access.offset, row) ||
                firstPass.try_emplace(load->place.storage, pass).first->second == pass)
                continue;
            for (const OperationId loop : graph.control.ancestors(access.operation))
                if (isLoopOfKind(graph, loop, op::ForLoop::Kind::Vectorised) &&
                    access.isContiguousAlong(graph.variableOf(loop)))
                    lastLoad[load->place.storage] = {access.operation, row, int(*graph.extentOf(loop).asInteger())};
        }
    }
    for (const auto& [storage, site] : lastLoad)
        found.push_back(site);
}

class PrefetchNextRow : public SiteTransform<NextRowLoad> {
public:
    PrefetchNextRow()
        : SiteTransform("prefetch_next_row", Need::Optimising, "rows that are read again",
                        {.needs = {Property::Resolved}, .precedes = {Property::Vectorised, Property::Unrolled}}) {}

private:
    std::vector<NextRowLoad> find(const KernelGraph& graph) const override {
        std::vector<NextRowLoad> found;
        for (const Path& path : graph.paths) {
            // The hardware is already ahead of short rows.
            if (!graph.machine.prefetches() || path.rows == Path::Rows::Short || path.transposes ||
                graph.control.body(path.top).size() != 1)
                continue;
            if (const auto rows = nestFrom(graph, graph.control.body(path.top).front()); !rows.empty())
                findSites(graph, rows, found);
        }
        return found;
    }

    void change(KernelGraph& graph, const NextRowLoad& site) const override {
        const op::Place& place = graph.control.get<op::Load>(site.load).place;
        const Expr next = substitute(place.offset, {{site.row, site.row + 1}});
        graph.control.insertAfter(site.load, prefetchLines(graph, {place.storage, next}, site.lanes));
    }
};

} // namespace

std::unique_ptr<Transform> makePrefetchNextRow() {
    return std::make_unique<PrefetchNextRow>();
}

} // namespace tileroll
