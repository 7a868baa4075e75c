#include "graph/verify.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace tileroll {
namespace {

bool hasLoop(const KernelGraph& graph, op::ForLoop::Kind kind) {
    return std::ranges::any_of(graph.control.all<op::ForLoop>(),
                               [&](OperationId id) { return graph.control.get<op::ForLoop>(id).kind == kind; });
}

bool mentions(const KernelGraph& graph, const std::function<bool(const Expr&)>& isSought) {
    bool found = false;
    for (const OperationId id : graph.control.descendants())
        for (const Expr& e : expressionsOf(graph.control[id]))
            found = found || std::ranges::any_of(variablesOf(e), isSought);
    return found;
}

bool holds(const KernelGraph& graph, Property property) {
    const auto isShared = [&](OperationId id) { return graph.control.get<op::Fold>(id).workitems != Expr(1); };
    switch (property) {
    case Property::ReductionsTiled:
        return std::ranges::all_of(
            graph.paths, [&](const Path& path) { return path.tiled || graph.control.all<op::Fold>(path.top).empty(); });
    case Property::AttentionTiled:
        return std::ranges::none_of(graph.control.all<op::ForLoop>(),
                                    [&](OperationId id) { return graph.control.get<op::ForLoop>(id).reducesApart; });
    case Property::DotsExpanded: return graph.control.all<op::Dot>().empty();
    case Property::Tiled: return std::ranges::all_of(graph.paths, &Path::tiled);
    case Property::Distributed: return graph.tiles && !graph.loopingWorkgroup;
    case Property::WorkitemsMapped: return !hasLoop(graph, op::ForLoop::Kind::Parallel);
    case Property::FoldsCombined: return std::ranges::none_of(graph.control.all<op::Fold>(), isShared);
    case Property::FoldsExpanded: return graph.control.all<op::Fold>().empty();
    case Property::Vectorised: return !hasLoop(graph, op::ForLoop::Kind::Vectorised);
    case Property::Unrolled: return !hasLoop(graph, op::ForLoop::Kind::Unrolled);
    case Property::PathsChosen:
        return !mentions(
            graph, [](const Expr& v) { return v.asVariable()->origin == Origin::Size && v.type() == DataType::Bool; });
    case Property::ParametersBound: return !mentions(graph, [](const Expr& v) { return v.time() != Time::Kernel; });
    // The walk through the operations checks this one.
    case Property::Resolved:
    // These promise only speed.
    case Property::MultiplyAddsFused:
    case Property::StoresStreamed:
    case Property::LoadsReused:
    case Property::AccessesMerged: break;
    }
    return true;
}

bool hasWholeProduct(const KernelGraph& graph, const Path& path) {
    const std::vector<OperationId> inside = graph.control.descendants(path.top);
    const auto isInside = [&](OperationId id) { return std::ranges::count(inside, id) == 1; };
    return isInside(path.product->zeroing) && isInside(path.product->depthLoop) &&
           isInside(path.product->multiplication) && std::ranges::all_of(path.product->fetches, isInside);
}

} // namespace

std::vector<std::string> verifyProperties(const KernelGraph& graph) {
    std::vector<std::string> faults;
    for (const Property property : graph.established.members())
        if (!holds(graph, property))
            faults.push_back(fmt::format("it is not true that {}", statementOf(property)));
    for (const Path& path : graph.paths)
        if (path.product && !graph.has(Property::Resolved) && !hasWholeProduct(graph, path))
            faults.push_back(fmt::format("path {} has lost a part of its product", path.name));
    return faults;
}

} // namespace tileroll
