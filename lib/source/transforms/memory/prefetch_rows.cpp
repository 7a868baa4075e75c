#include "transforms/memory.hpp"

#include "analysis/access_patterns.hpp"

#include <algorithm>

namespace tileroll {
namespace {

struct RowLoad {
    OperationId load;
    /// The variable whose next value is fetched.
    Expr rows;
};

/// The nests that read a tile for `stage_through_shared`: the first of each version that it made.
std::vector<OperationId> readingNests(const KernelGraph& graph, const Path& path) {
    std::vector<OperationId> versions = graph.control.body(path.top);
    std::erase_if(versions, [&](OperationId id) { return !graph.control.find<op::Conditional>(id); });
    versions.push_back(path.top);
    std::vector<OperationId> nests;
    for (const OperationId version : versions) {
        const std::vector<OperationId> body = graph.control.body(version);
        const auto nest = std::ranges::find_if(body, [&](auto id) { return graph.control.find<op::ForLoop>(id); });
        if (nest != body.end() && !graph.control.all<op::Declare>(version).empty())
            nests.push_back(*nest);
    }
    return nests;
}

void findSites(const KernelGraph& graph, const Path& path, OperationId nest, std::vector<RowLoad>& found) {
    // A tile that holds all of a few rows is followed by the next piece of the same rows.
    constexpr int fewBlocks = 8;
    const bool holdsAllRows = path.tileNumbers.size() > 1 &&
                              graph.coordinates[path.tileNumbers.back()].extent == Expr(1) &&
                              lessEqual(graph.extentOf(nest), fewBlocks).isTrue();
    const Expr rows = holdsAllRows ? graph.coordinates.variable(*(path.tileNumbers.end() - 2)) : graph.variableOf(nest);
    for (const AccessPattern& access : accessesIn(graph, nest))
        if (graph.control.find<op::Load>(access.operation) && dependsOn(access.offset, rows))
            found.push_back({access.operation, rows});
}

class PrefetchRows : public SiteTransform<RowLoad> {
public:
    PrefetchRows()
        : SiteTransform("prefetch_rows", Need::Optimising, "staged loads",
                        {.needs = {Property::Resolved}, .precedes = {Property::Vectorised, Property::Unrolled}}) {}

private:
    std::vector<RowLoad> find(const KernelGraph& graph) const override {
        std::vector<RowLoad> found;
        for (const Path& path : graph.paths)
            if (path.transposes && graph.machine.prefetches())
                for (const OperationId nest : readingNests(graph, path))
                    findSites(graph, path, nest, found);
        return found;
    }

    void change(KernelGraph& graph, const RowLoad& site) const override {
        const op::Place& place = graph.control.get<op::Load>(site.load).place;
        const op::Prefetch prefetch{{place.storage, substitute(place.offset, {{site.rows, site.rows + 1}})}};
        graph.control.insertAfter(site.load, {graph.control.add(prefetch)});
    }
};

} // namespace

std::unique_ptr<Transform> makePrefetchRows() {
    return std::make_unique<PrefetchRows>();
}

} // namespace tileroll
