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

bool runsAcrossRows(const KernelGraph& graph, const Path& path) {
    const std::vector<OperationId> pass = passNests(graph, path).front();
    const auto load = heaviest(graph, accessesIn(graph, pass.front()), [](auto&) { return true; });
    return load && load->isContiguousAlong(graph.variableOf(sectionLoops(graph, path).back())) &&
           !load->isContiguousAlong(graph.variableOf(pass.back()));
}

Expr lengthOf(const KernelGraph& graph, const std::vector<OperationId>& nest) {
    Expr length = 1;
    for (const OperationId loop : nest)
        length = length * graph.extentOf(loop);
    return length;
}

bool canSpecialise(const KernelGraph& graph, std::size_t path) {
    const auto isPlanned = [&](OperationId loop) { return graph.extentOf(loop).time() <= Time::Plan; };
    return (path == 0 || graph.paths[path - 1].section != graph.paths[path].section) && graph.paths[path].useVectors &&
           !graph.sections[graph.paths[path].section].steered &&
           std::ranges::all_of(graph.control.all<op::ForLoop>(graph.paths[path].top), isPlanned);
}

Path& specialise(KernelGraph& graph, std::size_t path, const std::string& name) {
    Path copy = graph.paths[path];
    Cloner cloner(graph);
    copy.name = name;
    copy.mayAssume = true;
    Variable chosen = *copy.chosen.asVariable();
    chosen.name = "takes_" + name;
    copy.chosen = variable(chosen);
    copy.root = cloner(copy.root);
    copy.top = cloner.copyOf(copy.top);
    graph.control.get<op::Conditional>(copy.root).condition = copy.chosen;
    graph.control.insertBefore(graph.paths[path].root, {copy.root});
    return *graph.paths.insert(graph.paths.begin() + std::ptrdiff_t(path), std::move(copy));
}

} // namespace tileroll
