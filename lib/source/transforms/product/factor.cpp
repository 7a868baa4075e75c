#include "transforms/product/factor.hpp"
#include "analysis/access_patterns.hpp"
#include "tileroll/unstable/loops.hpp"

#include <algorithm>
#include <numeric>

namespace tileroll {
namespace {

constexpr int longestChunk = 128;

/// The least run along the depth that no division by a constant in the factor cuts short.
int chunkOf(const Factor& factor, const Expr& k) {
    std::int64_t chunk = 1;
    for (const Expr& e : factor.uses) {
        const bool divides =
            e.type().isIndex && (e.op() == Op::Mod || e.op() == Op::FloorDiv) && dependsOn(e.operand(0), k);
        if (const std::int64_t divisor = divides ? e.operand(1).asInteger().value_or(1) : 1;
            longestChunk % divisor == 0)
            chunk = std::lcm(chunk, divisor);
    }
    return int(chunk);
}

int periodOf(const AccessPattern& load, const Expr& k) {
    constexpr int lanes = 16;
    const Expr lane = variable({.name = "lane", .id = -1, .lowest = 0, .highest = lanes - 1});
    const Expr chunk = variable({.name = "chunk", .id = -1, .lowest = 0});
    // Of two nibbles that are far apart, only one is read for the first lanes.
    for (int period = 1; period * lanes <= longestChunk; period *= 2)
        for (int start = 0; start < longestChunk; start += period * lanes)
            if (coefficientOf(substitute(load.offset, {{k, longestChunk * chunk + start + period * lane}}), lane) ==
                Expr(1))
                return period;
    return 0;
}

/// A 16-bit float holds every 8-bit integer exactly.
Expr withoutNeedlessRounding(const Expr& value) {
    Expr source = value;
    while (source.op() == Op::Cast && sizeOf(source.type().element) > 1 && !source.operand(0).type().isIndex)
        source = Expr(source.operand(0));
    const bool isByte = source.type() == DataType::I8 || source.type() == DataType::U8;
    return isByte && isFloat(value.type().element) ? cast(DataType::F32, cast(DataType::I32, source)) : value;
}

} // namespace

Computation computationOf(const KernelGraph& graph, OperationId nest, const Expr& value) {
    IndexWalker walker(graph.coordinates);
    Computation found{value};
    const auto use = [&](const Expr& e) {
        walk(walker.resolve(e), [&](const Expr& node) { return found.uses.insert(node).second; });
    };
    use(value);
    std::vector<OperationId> loads = graph.control.all<op::Load>(nest);
    std::ranges::reverse(loads);
    for (const OperationId id : loads) {
        const auto& load = graph.control.get<op::Load>(id);
        if (!found.uses.contains(load.result))
            continue;
        const DimensionId address = *graph.mapper.find(id, Mapper::Role::Address);
        for (const Expr& e : {load.place.guard, walker.index(address), walker.guard(address)})
            use(e);
        found.loads.insert(found.loads.begin(), id);
    }
    return found;
}

Factor factorOf(const KernelGraph& graph, OperationId nest, Computation computation, DimensionId axis,
                DimensionId depth) {
    Factor factor{std::move(computation), axis, depth};
    const Expr k = graph.coordinates.variable(depth), own = graph.coordinates.variable(axis);
    const std::vector<AccessPattern> accesses = accessesIn(graph, nest);
    const auto isOwn = [&](const AccessPattern& access) {
        return std::ranges::count(factor.loads, access.operation) > 0;
    };
    // Packed weights come before their scales, however wide those are.
    auto load = heaviest(graph, accesses, [&](const AccessPattern& access) {
        return isOwn(access) && dependsOn(access.offset, own) && periodOf(access, k) > 0;
    });
    if (!load)
        load = heaviest(graph, accesses, isOwn);
    if (!load)
        return factor;

    factor.mainLoad = load->operation;
    factor.alongDepth = !load->isContiguousAlong(own) && typicalStride(*load, k) <= typicalStride(*load, own);
    factor.contiguousBytes = load->isContiguousAlong(factor.alongDepth ? k : own) ? load->elementBytes : 0;
    if (factor.alongDepth) {
        factor.period = periodOf(*load, k);
        factor.chunk = chunkOf(factor, k);
    }
    return factor;
}

DimensionId fusedAxis(KernelGraph& graph, const std::vector<OperationId>& loops) {
    return loops.empty() ? graph.coordinates.add(Dimension::Kind::Axis, "only", 1)
                         : graph.dimensionOf(fuse(graph, loops));
}

Expr cutIntoTiles(KernelGraph& graph, Path& path, DimensionId axis, const Expr& size) {
    const Dimension whole = graph.coordinates[axis];
    path.tileNumbers.push_back(
        graph.coordinates.add(Dimension::Kind::MacroTileNumber, whole.name + "_tile", ceilDiv(whole.extent, size)));
    return graph.coordinates.variable(path.tileNumbers.back()) * size;
}

FactorBlock::FactorBlock(KernelGraph& graph, const Factor& of, Span ownSpan, Span depthSpan, const Expr& depthEnd)
    : factor(of), own(std::move(ownSpan)), depth(std::move(depthSpan)), graph_(graph),
      depthEnd_(depthEnd ? depthEnd : graph.coordinates[of.depth].extent) {}

Cloner FactorBlock::clonerAt(DimensionId i, DimensionId k) const {
    Cloner cloner(graph_);
    cloner.rename(factor.axis, i);
    cloner.rename(factor.depth, k);
    return cloner;
}

Cloner FactorBlock::load(Block& block, DimensionId i, DimensionId k) const {
    Cloner cloner = clonerAt(i, k);
    for (const OperationId id : factor.loads) {
        const OperationId copy = block.add(cloner(id));
        if (graph_.control.get<op::Load>(id).result == factor.value)
            graph_.mapper.tie(copy, Mapper::Role::Within, k);
    }
    return cloner;
}

Expr FactorBlock::valueOf(const Expr& value, Cloner& cloner, DataType type, const Expr& k) const {
    const Expr copy = cloner(withoutNeedlessRounding(value));
    const Expr converted = copy.type() == Type(type) ? copy : cast(type, cast(computeType(copy.type().element), copy));
    // A factor that is only a load has been given the depth's guard, and so is zero there already.
    return factor.value.asVariable() && !factor.loads.empty()
               ? converted
               : select(less(depth.first + k, depthEnd_), converted, zero(type));
}

void FactorBlock::prefetch(Block& block, const Expr& i, const Expr& k) const {
    IndexWalker walker(graph_.coordinates);
    const auto addressOf = [&](OperationId id) { return *graph_.mapper.find(id, Mapper::Role::Address); };
    Cloner cloner = clonerAt(ownAt(i), depthAt(k));

    for (const OperationId id : factor.loads) {
        const op::Load load = graph_.control.get<op::Load>(id);
        const auto gathers = [&](OperationId other) { return dependsOn(walker.index(addressOf(other)), load.result); };
        const Expr offset = walker.index(addressOf(id));

        if (std::ranges::any_of(factor.loads, gathers))
            block.add(cloner(id));
        else if (id == factor.mainLoad)
            block.add(op::Prefetch{{load.place.storage, cloner(offset)}});
    }
}
} // namespace tileroll
