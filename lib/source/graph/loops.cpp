#include <tileroll/unstable/loops.hpp>

#include "support/check.hpp"

#include <algorithm>

namespace tileroll {
namespace {

/// Makes `loop` count through `dimension` instead.
void recount(KernelGraph& graph, OperationId loop, DimensionId dimension) {
    const DimensionId before = graph.dimensionOf(loop);
    if (graph.coordinates[before].kind == Dimension::Kind::ForLoop)
        graph.coordinates.setKind(before, Dimension::Kind::Linear);
    auto& operation = graph.control.get<op::ForLoop>(loop);
    operation.name = graph.coordinates[dimension].name;
    operation.variable = graph.coordinates.variable(dimension);
    operation.end = graph.coordinates[dimension].extent;
    graph.mapper.untie(loop, Mapper::Role::Defines);
    graph.mapper.tie(loop, Mapper::Role::Defines, dimension);
}

void dissolve(KernelGraph& graph, OperationId loop) {
    graph.control.replace(loop, graph.control.body(loop));
}

} // namespace

SplitLoops split(KernelGraph& graph, OperationId loop, const Expr& factor, bool exact, Suffixes suffixes) {
    const DimensionId whole = graph.dimensionOf(loop);
    const Dimension dimension = graph.coordinates[whole];
    const Expr count = exact ? floorDiv(dimension.extent, factor) : ceilDiv(dimension.extent, factor);
    const DimensionId outer =
        graph.coordinates.add(Dimension::Kind::ForLoop, dimension.name + std::string(suffixes.outer), count);
    const DimensionId inner =
        graph.coordinates.add(Dimension::Kind::ForLoop, dimension.name + std::string(suffixes.inner), factor);
    graph.coordinates.connect(Flatten{exact}, {outer, inner}, {whole});

    const OperationId outerLoop = graph.control.wrap(loop, graph.control[loop]);
    graph.mapper.tie(outerLoop, Mapper::Role::Defines, whole);
    recount(graph, outerLoop, outer);
    recount(graph, loop, inner);
    return {outerLoop, loop};
}

OperationId fuse(KernelGraph& graph, const std::vector<OperationId>& loops) {
    if (loops.size() == 1)
        return loops.front();
    std::vector<OperationId> nest = nestFrom(graph, loops.front());
    nest.resize(std::min(nest.size(), loops.size()));
    check(nest == loops, "fused loops are perfectly nested");

    std::vector<DimensionId> parts;
    std::string name;
    Expr extent = 1;
    for (const OperationId loop : loops) {
        parts.push_back(graph.dimensionOf(loop));
        name += (name.empty() ? "" : "_") + graph.coordinates[parts.back()].name;
        extent = extent * graph.extentOf(loop);
    }
    const DimensionId fused = graph.coordinates.add(Dimension::Kind::ForLoop, name, extent);
    graph.coordinates.connect(Tile{}, {fused}, parts);
    for (const OperationId loop : loops) {
        recount(graph, loop, fused);
        if (loop != loops.back())
            dissolve(graph, loop);
    }
    graph.coordinates.setKind(fused, Dimension::Kind::ForLoop);
    return loops.back();
}

void reorder(KernelGraph& graph, const std::vector<OperationId>& loops) {
    const auto depth = [&](OperationId loop) { return graph.control.ancestors(loop).size(); };
    std::vector<OperationId> nest = nestFrom(graph, std::ranges::min(loops, {}, depth));
    nest.resize(std::min(nest.size(), loops.size()));
    check(std::ranges::is_permutation(nest, loops), "reordered loops are perfectly nested");

    const std::vector<OperationId> body = graph.control.body(nest.back());
    for (const OperationId loop : nest)
        graph.control.setBody(loop, {});
    graph.control.replace(nest.front(), {loops.front()});
    for (std::size_t i = 0; i + 1 < loops.size(); ++i)
        graph.control.setBody(loops[i], {loops[i + 1]});
    graph.control.setBody(loops.back(), body);
}

void bind(KernelGraph& graph, OperationId loop, DimensionId source) {
    const DimensionId counted = graph.dimensionOf(loop);
    if (graph.coordinates[counted].kind == Dimension::Kind::ForLoop)
        graph.coordinates.setKind(counted, Dimension::Kind::Linear);
    graph.coordinates.connect(PassThrough{}, {source}, {counted});
    dissolve(graph, loop);
}

void narrow(KernelGraph& graph, OperationId loop, const Expr& first, const Expr& count) {
    const DimensionId whole = graph.dimensionOf(loop);
    const DimensionId part = graph.coordinates.add(Dimension::Kind::Axis, graph.coordinates[whole].name, count);
    graph.coordinates.connect(Affine{1, first}, {part}, {whole});
    graph.coordinates.setKind(whole, Dimension::Kind::Linear);
    recount(graph, loop, part);
    for (const OperationId id : graph.control.descendants(loop)) {
        std::vector<DimensionId> axes = graph.mapper.all(id, Mapper::Role::Within);
        std::ranges::replace(axes, whole, part);
        graph.mapper.untie(id, Mapper::Role::Within);
        graph.mapper.tie(id, Mapper::Role::Within, axes);
    }
}

DimensionId makeTileNumber(KernelGraph& graph, Path& path, OperationId loop) {
    const DimensionId number = graph.dimensionOf(loop);
    graph.coordinates.setKind(number, Dimension::Kind::MacroTileNumber);
    path.tileNumbers.push_back(number);
    dissolve(graph, loop);
    return number;
}

OperationId splitIntoTiles(KernelGraph& graph, Path& path, OperationId loop, const Expr& size) {
    const SplitLoops loops = split(graph, loop, size, false, {"_tile", "_in"});
    makeTileNumber(graph, path, loops.outer);
    graph.coordinates.setKind(graph.dimensionOf(loops.inner), Dimension::Kind::MacroTileIndex);
    return loops.inner;
}

std::vector<OperationId> nestFrom(const KernelGraph& graph, OperationId outermost) {
    std::vector<OperationId> nest;
    for (std::vector next{outermost}; next.size() == 1 && graph.control.find<op::ForLoop>(next.front());
         next = graph.control.body(nest.back()))
        nest.push_back(next.front());
    return nest;
}

std::vector<OperationId> sectionLoops(const KernelGraph& graph, const Path& path) {
    std::vector<OperationId> nest = nestFrom(graph, graph.control.body(path.top).back());
    std::erase_if(nest, [&](OperationId loop) { return !isLoopOfKind(graph, loop, op::ForLoop::Kind::Parallel); });
    return nest;
}

void setKind(KernelGraph& graph, OperationId loop, op::ForLoop::Kind kind) {
    graph.control.get<op::ForLoop>(loop).kind = kind;
}

bool isLoopOfKind(const KernelGraph& graph, OperationId operation, op::ForLoop::Kind kind) {
    const auto* loop = graph.control.find<op::ForLoop>(operation);
    return loop && loop->kind == kind;
}

} // namespace tileroll
