#include "transforms/reduction/rows.hpp"

#include "analysis/access_patterns.hpp"
#include "analysis/queries.hpp"

#include <algorithm>

namespace tileroll {

std::vector<std::size_t> reducingPaths(const KernelGraph& graph) {
    std::vector<std::size_t> found =
        pathsWhere(graph, [&](const Path& p) { return !p.tiled && !graph.control.all<op::Fold>(p.top).empty(); });
    std::ranges::reverse(found);
    return found;
}

bool endsInShortAxis(const KernelGraph& graph, const std::vector<OperationId>& pass) {
    return graph.machine.permutesLanes && pass.size() > 1 && isShort(graph.extentOf(pass.back()));
}

bool runsAcrossRows(const KernelGraph& graph, const Path& path) {
    const std::vector<OperationId> pass = passNests(graph, path).front();
    const auto load = heaviest(graph, accessesIn(graph, pass.front()), [](auto&) { return true; });
    if (!load)
        return false;
    const Expr step = coefficientOf(load->offset, graph.variableOf(sectionLoops(graph, path).back()));
    if (load->isContiguousAlong(graph.variableOf(pass.back())))
        return endsInShortAxis(graph, pass) && step == graph.extentOf(pass.back());
    return step == Expr(1);
}

} // namespace tileroll
