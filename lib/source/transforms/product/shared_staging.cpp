#include "transforms/product/shared_staging.hpp"

#include <algorithm>

namespace tileroll {
int lanesToMove(const KernelGraph& graph, const Path& path, int elementBytes, int most) {
    if (elementBytes == 0 || !path.useVectors || !graph.willHave(Property::Vectorised))
        return 1;
    const int lanes = std::min(graph.machine.vectorBytes / elementBytes, std::max(most, 1));
    return graph.schedule.vector ? std::min(lanes, graph.schedule.vector) : lanes;
}

DimensionId vectorPosition(KernelGraph& graph, Path& path, DimensionId axis, const Expr& start, const Expr& lane,
                           int lanes) {
    CoordinateGraph& coordinates = graph.coordinates;
    const Dimension whole = coordinates[axis];
    const Expr isWhole = equal(mod(whole.extent, lanes), 0);
    if (lanes == 1 || isWhole.isFalse() || isWhole.time() > Time::Plan || !path.mayAssume)
        return positionAlong(graph, axis, start + lane);
    path.assume(isWhole);
    const DimensionId vector =
        coordinates.add(Dimension::Kind::Linear, whole.name + "_vector", floorDiv(whole.extent, lanes));
    const DimensionId position = coordinates.add(Dimension::Kind::Axis, whole.name, whole.extent);
    coordinates.connect(Flatten{}, {coordinates.derive(floorDiv(start, lanes))}, {vector});
    coordinates.connect(Flatten{true}, {vector, coordinates.derive(lane)}, {position});
    return position;
}

SharedStaging::SharedStaging(KernelGraph& graph, Path& path, Block& block, const Factor& factor, op::TileView tile,
                             int own, int depth)
    : graph_(graph), path_(path), tile_(std::move(tile)), lineLength_(factor.alongDepth ? depth : own),
      lines_(own * depth / lineLength_), lanes_(lanesToMove(graph, path, factor.contiguousBytes,
                                                            std::min(lineLength_, own * depth / graph.workgroupSize))),
      turns_(std::max(own * depth / (lanes_ * graph.workgroupSize), 1)) {
    const Expr value = IndexWalker(graph.coordinates).resolve(factor.value);
    for (const OperationId id : factor.loads)
        if (const Expr result = graph.control.get<op::Load>(id).result; dependsOn(value, result))
            fetched_.emplace_back(result, block.declare({.kind = Storage::Kind::Register,
                                                         .name = graph[tile_.storage].name + "_fetched",
                                                         .type = result.type().element,
                                                         .size = std::int64_t{turns_} * lanes_}));
}

void SharedStaging::forEachElement(Block& block, const FactorBlock& from,
                                   const std::function<void(Block&, const Element&)>& visit) const {
    const Factor& factor = from.factor;
    const int perLine = lineLength_ / lanes_;
    repeat(graph_, block, "turn", turns_, op::ForLoop::Kind::Unrolled, [&](Block& vector, const Expr& turn) {
        CoordinateGraph& coordinates = graph_.coordinates;
        const DimensionId number = coordinates.add(Dimension::Kind::Linear, "vector", perLine * lines_);
        coordinates.connect(Flatten{}, {coordinates.derive(turn), graph_.workitem}, {number});
        const Expr line = floorDiv(coordinates.variable(number), perLine),
                   first = mod(coordinates.variable(number), perLine) * lanes_;
        repeat(graph_, vector, "lane", lanes_, op::ForLoop::Kind::Vectorised, [&](Block& body, const Expr& lane) {
            const Expr inRegisters = turn * lanes_ + lane;
            if (factor.alongDepth)
                visit(body, {from.ownAt(line),
                             vectorPosition(graph_, path_, factor.depth, from.depth.first + first, lane, lanes_),
                             first + lane, inRegisters, tile_.at(line, first + lane)});
            else
                visit(body, {vectorPosition(graph_, path_, factor.axis, from.own.first + first, lane, lanes_),
                             from.depthAt(line), line, inRegisters, tile_.at(first + lane, line)});
        });
    });
}

void SharedStaging::fetch(Block& block, const FactorBlock& from) const {
    forEachElement(block, from, [&](Block& body, const Element& element) {
        Cloner loaded = from.load(body, element.own, element.k);
        for (const auto& [result, registers] : fetched_)
            body.store(registers, loaded(result), element.inRegisters);
    });
}

void SharedStaging::share(Block& block, const FactorBlock& from) const {
    forEachElement(block, from, [&](Block& body, const Element& element) {
        Cloner cloner = from.clonerAt(element.own, element.k);
        for (const auto& [result, registers] : fetched_)
            cloner.rename(result, body.load(registers, element.inRegisters));
        body.store(tile_.storage, from.valueOf(from.factor.value, cloner, graph_[tile_.storage].type, element.kInBlock),
                   element.inShared);
    });
}

void SharedStaging::copy(Block& block, const FactorBlock& from) const {
    forEachElement(block, from, [&](Block& body, const Element& element) {
        Cloner loaded = from.load(body, element.own, element.k);
        body.store(tile_.storage, from.valueOf(from.factor.value, loaded, graph_[tile_.storage].type, element.kInBlock),
                   element.inShared);
    });
}

} // namespace tileroll
