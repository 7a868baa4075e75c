#include "transforms/reduction/shared_reads.hpp"

#include "analysis/queries.hpp"
#include "transforms/product/product.hpp"
#include "transforms/reduction/fold_state.hpp"

#include <algorithm>
#include <set>

namespace tileroll {
namespace {

using Kind = op::ForLoop::Kind;
using Nest = std::vector<OperationId>;

/// The axes that the last operation of this kind in the path runs through.
template <class T>
std::vector<DimensionId> axesOfLast(const KernelGraph& graph, const Path& path) {
    const std::vector<OperationId> operations = graph.control.all<T>(path.top);
    if (operations.empty())
        return {};
    std::vector<DimensionId> axes = graph.mapper.all(operations.back(), Mapper::Role::Within);
    std::erase_if(axes, [&](DimensionId axis) { return graph.coordinates[axis].extent == Expr(1); });
    return axes;
}

/// Pairs each of the guest's axes with one that is as long, and moves `theirs` as it moves `ours`.
bool pairAxes(const KernelGraph& graph, const LoadedElement& ours, const LoadedElement& theirs, Fusion& fusion) {
    const CoordinateGraph& coordinates = graph.coordinates;
    std::vector<DimensionId> free = CoordinateGraph::dimensionsIn(theirs.offset);
    for (const DimensionId axis : axesOfLast<op::Fold>(graph, graph.paths[fusion.guest])) {
        const Expr step = coefficientOf(ours.offset, coordinates.variable(axis));
        const auto twin = std::ranges::find_if(free, [&](DimensionId other) {
            return coordinates[other].extent == coordinates[axis].extent &&
                   coefficientOf(theirs.offset, coordinates.variable(other)) == step;
        });
        if (!step || twin == free.end() || coordinates[axis].extent.time() > Time::Plan)
            return false;
        fusion.renaming[coordinates.variable(axis)] = coordinates.variable(*twin);
        fusion.axes.push_back(*twin);
        free.erase(twin);
    }
    return !fusion.axes.empty() && fusion.axes.size() == axesOfLast<op::Store>(graph, graph.paths[fusion.host]).size();
}

/// Looks for a nest of the host that loads all that the guest does, at just as many points.
std::optional<Fusion> match(const KernelGraph& graph, const Fusion& sections) {
    const std::vector<LoadedElement> ours = elementsLoadedIn(graph, sections.pass.back());
    for (const OperationId outermost : graph.control.body(graph.paths[sections.host].top)) {
        if (!isLoopOfKind(graph, outermost, Kind::Parallel))
            continue;
        Fusion start = sections;
        start.nest = nestFrom(graph, outermost);
        const std::vector<LoadedElement> theirs = elementsLoadedIn(graph, start.nest.back());
        for (const LoadedElement& one : ours)
            for (const LoadedElement& other : theirs)
                if (Fusion fusion = start; one.buffer == other.buffer && pairAxes(graph, one, other, fusion) &&
                                           pairLoads(ours, theirs, fusion.renaming))
                    return fusion;
    }
    return std::nullopt;
}

/// The one pass of a path that reduces all of its points to single values, in any order; or no loops.
Nest passOfTotals(const KernelGraph& graph, const Path& path) {
    const std::vector<OperationId> reduces = graph.control.all<op::Fold>(path.top);
    const auto dependsOnOrder = [&](OperationId id) { return rounds(graph.control.get<op::Fold>(id)); };
    if (path.tiled || reduces.empty() || std::ranges::any_of(reduces, dependsOnOrder))
        return {};
    const auto isLong = [&](OperationId loop) { return graph.extentOf(loop) != Expr(1); };
    const std::vector<Nest> passes = passNests(graph, path);
    return passes.size() == 1 && std::ranges::none_of(sectionLoops(graph, path), isLong) ? passes.front() : Nest();
}

} // namespace

std::vector<LoadedElement> elementsLoadedIn(const KernelGraph& graph, OperationId loop) {
    IndexWalker toAxes(graph.coordinates,
                       [&](DimensionId id) { return graph.coordinates[id].kind == Dimension::Kind::Axis; });
    std::vector<LoadedElement> elements;
    for (const OperationId id : graph.control.body(loop)) {
        const auto* load = graph.control.find<op::Load>(id);
        if (!load || graph[load->place.storage].kind != Storage::Kind::Global)
            continue;
        const DimensionId address = *graph.mapper.find(id, Mapper::Role::Address);
        elements.push_back({load->result, graph[load->place.storage].buffer, toAxes.index(address),
                            toAxes.resolve(load->place.guard) & toAxes.guard(address)});
    }
    return elements;
}

bool pairLoads(const std::vector<LoadedElement>& ours, const std::vector<LoadedElement>& theirs,
               Substitution& renaming) {
    return std::ranges::all_of(ours, [&](const LoadedElement& element) {
        const auto twin = std::ranges::find_if(theirs, [&](const LoadedElement& other) {
            return other.buffer == element.buffer && other.offset == substitute(element.offset, renaming) &&
                   other.guard == substitute(element.guard, renaming);
        });
        if (twin != theirs.end())
            renaming[element.result] = twin->result;
        return twin != theirs.end();
    });
}

std::vector<Fusion> findFusions(const KernelGraph& graph) {
    if (multipliesTiles(graph))
        return {};
    std::set<int> sections;
    std::vector<std::size_t> firsts = pathsWhere(graph, [&](const Path& path) {
        const auto isDeclare = [&](OperationId id) { return id == path.top || graph.control.find<op::Declare>(id); };
        return sections.insert(path.section).second && !graph.sections[path.section].steered &&
               std::ranges::all_of(graph.control.body(path.root), isDeclare);
    });
    const auto perItem = [&](std::size_t path) { return graph.sections[graph.paths[path].section].item.has_value(); };

    std::vector<Fusion> found;
    for (const std::size_t guest : firsts) {
        const Nest pass = passOfTotals(graph, graph.paths[guest]);
        for (const std::size_t host : pass.empty() ? std::vector<std::size_t>() : firsts) {
            const bool isFree = graph.paths[host].tiled && std::ranges::count(found, host, &Fusion::host) == 0 &&
                                graph.control.all<op::Fold>(graph.paths[host].top).empty();
            if (const auto fusion =
                    isFree && perItem(host) == perItem(guest) ? match(graph, {guest, host, pass}) : std::nullopt) {
                found.push_back(*fusion);
                break;
            }
        }
    }
    return found;
}

} // namespace tileroll
