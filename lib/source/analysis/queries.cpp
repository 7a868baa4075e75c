#include "analysis/queries.hpp"

#include <algorithm>
#include <unordered_set>

namespace tileroll {

std::vector<std::vector<OperationId>> passNests(const KernelGraph& graph, const Path& path) {
    std::vector<std::vector<OperationId>> nests;
    for (const OperationId id : graph.control.body(sectionLoops(graph, path).back()))
        if (graph.control.find<op::ForLoop>(id))
            nests.push_back(nestFrom(graph, id));
    return nests;
}

std::vector<std::vector<OperationId>> allNests(const KernelGraph& graph) {
    std::vector<std::vector<OperationId>> nests;
    for (const Path& path : graph.paths) {
        std::ranges::move(passNests(graph, path), std::back_inserter(nests));
        nests.push_back(sectionLoops(graph, path));
    }
    return nests;
}

Expr lengthOf(const KernelGraph& graph, const std::vector<OperationId>& nest) {
    Expr length = 1;
    for (const OperationId loop : nest)
        length = length * graph.extentOf(loop);
    return length;
}

std::vector<std::size_t> pathsWhere(const KernelGraph& graph, const std::function<bool(const Path&)>& accept) {
    std::vector<std::size_t> found;
    for (std::size_t i = 0; i < graph.paths.size(); ++i)
        if (accept(graph.paths[i]))
            found.push_back(i);
    return found;
}

bool hasManyPaths(const KernelGraph& graph) {
    constexpr std::size_t few = 8;
    return graph.paths.size() > few;
}

std::vector<OperationId> loopsOfKind(const KernelGraph& graph, op::ForLoop::Kind kind) {
    std::vector<OperationId> loops = graph.control.descendants();
    std::erase_if(loops, [&](OperationId id) { return !isLoopOfKind(graph, id, kind); });
    return loops;
}

Path* pathOf(KernelGraph& graph, OperationId operation) {
    for (const OperationId above : graph.control.ancestors(operation))
        if (const auto path = std::ranges::find(graph.paths, above, &Path::root); path != graph.paths.end())
            return &*path;
    return nullptr;
}

std::vector<Expr> arithmeticIn(const KernelGraph& graph, OperationId within) {
    std::vector<Expr> nodes;
    std::unordered_set<Expr> seen;
    for (const OperationId id : graph.control.descendants(within))
        for (const Expr& e : expressionsOf(graph.control[id]))
            walk(e, [&](const Expr& node) {
                const bool isNew = node.time() == Time::Kernel && seen.insert(node).second;
                if (isNew)
                    nodes.push_back(node);
                return isNew;
            });
    return nodes;
}

bool waitsForMemory(const KernelGraph& graph, OperationId within) {
    constexpr int mostOperations = 8;
    int operations = 0;
    for (const Expr& e : arithmeticIn(graph, within)) {
        if (e.op() >= Op::Exp && e.op() <= Op::Atan2)
            return false;
        operations += !e.operands().empty() && !e.operand(0).type().isIndex;
    }
    return operations <= mostOperations;
}

bool synchronises(const KernelGraph& graph, OperationId within) {
    return std::ranges::any_of(graph.control.descendants(within), [&](OperationId id) {
        bool callsWave = false;
        for (const Expr& e : expressionsOf(graph.control[id]))
            callsWave = callsWave || (graph.machine.hasWorkitems && e.op() == Op::Call && !e.type().isIndex);
        return callsWave || graph.control.find<op::Dot>(id) || graph.control.find<op::Barrier>(id) ||
               graph.control.find<op::Shuffle>(id);
    });
}

} // namespace tileroll
