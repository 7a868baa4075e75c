#include "transforms/product/product.hpp"

#include "analysis/access_patterns.hpp"
#include "analysis/queries.hpp"

#include <algorithm>
#include <unordered_set>

namespace tileroll {
namespace {

using Nest = std::vector<OperationId>;
using Role = Mapper::Role;

// A smaller result would leave most of a tile empty.
constexpr int fewestResults = 64;

struct Parts {
    Nest depth;
    op::Fold reduce;
    std::array<Factor, 2> factors;
    std::array<Nest, 2> own{};
    Nest batch{};
};

/// Finds the loads that the factor needs, and gives all that it depends on.
std::unordered_set<Expr> collectLoads(const KernelGraph& graph, OperationId loop, Factor& factor) {
    IndexWalker walker(graph.coordinates);
    std::unordered_set<Expr> used;
    const auto use = [&](const Expr& e) {
        walk(walker.resolve(e), [&](const Expr& node) { return used.insert(node).second; });
    };
    use(factor.value);
    Nest loads = graph.control.all<op::Load>(loop);
    std::ranges::reverse(loads);
    for (const OperationId id : loads) {
        const auto& load = graph.control.get<op::Load>(id);
        if (!used.contains(load.result))
            continue;
        const DimensionId address = *graph.mapper.find(id, Role::Address);
        for (const Expr& e : {load.place.guard, walker.index(address), walker.guard(address)})
            use(e);
        factor.loads.insert(factor.loads.begin(), id);
    }
    return used;
}

std::optional<Parts> partsOf(const KernelGraph& graph, const Path& path) {
    const Nest reduces = graph.control.all<op::Fold>(path.top);
    if (path.tiled || reduces.size() != 1 || !graph.control.get<op::Fold>(reduces.front()).left)
        return std::nullopt;
    const auto& reduce = graph.control.get<op::Fold>(reduces.front());
    Parts parts{reducingLoops(graph, reduces.front()), reduce, {Factor{reduce.left}, Factor{reduce.right}}};
    const auto byLeft = collectLoads(graph, parts.depth.back(), parts.factors[0]);
    const auto byRight = collectLoads(graph, parts.depth.back(), parts.factors[1]);
    for (const OperationId loop : sectionLoops(graph, path)) {
        const bool left = byLeft.contains(graph.variableOf(loop));
        const bool right = byRight.contains(graph.variableOf(loop));
        (left == right ? parts.batch : parts.own[right]).push_back(loop);
    }
    return parts;
}

} // namespace

bool isMatrixProduct(const KernelGraph& graph, const Path& path) {
    const auto parts = partsOf(graph, path);
    if (!parts || parts->own[0].empty() || parts->own[1].empty())
        return false;
    Expr results = 1;
    for (const Nest& loops : parts->own)
        for (const OperationId loop : loops)
            results = results * graph.extentOf(loop);
    return !lessEqual(results, fewestResults).isTrue();
}

Product::Product(KernelGraph& graph, Path& path) : graph_(graph), path_(path) {
    const Parts parts = *partsOf(graph, path);
    factors = parts.factors;
    sum_ = parts.reduce.results.front();
    sumType = sum_.type().element;

    Nest order = parts.batch;
    for (const Nest& loops : parts.own)
        order.insert(order.end(), loops.begin(), loops.end());
    reorder(graph, order);
    for (const OperationId loop : parts.batch)
        makeTileNumber(graph, path, loop);
    const OperationId depthLoop = fuse(graph, parts.depth);
    depth = graph.dimensionOf(depthLoop);
    for (const int side : {0, 1}) {
        factors[side].axis = graph.dimensionOf(fuse(graph, parts.own[side]));
        findDirection(factors[side], depthLoop);
    }
    epilogue_ = graph.control.body(*graph.control.parent(depthLoop));
    std::erase(epilogue_, depthLoop);

    const auto store = heaviest(graph, accessesIn(graph, path.top), [](const AccessPattern& a) { return a.isStore; });
    if (!store)
        return;
    const auto along = [&](int side) { return graph.coordinates.variable(factors[side].axis); };
    if (typicalStride(*store, along(0)) < typicalStride(*store, along(1)))
        std::swap(factors[0], factors[1]);
    storedBytes = store->isContiguousAlong(along(1)) ? store->elementBytes : 0;
}

void Product::findDirection(Factor& factor, OperationId nest) const {
    const auto load = heaviest(graph_, accessesIn(graph_, nest), [&](const AccessPattern& access) {
        return std::ranges::count(factor.loads, access.operation) > 0;
    });
    if (!load)
        return;
    const Expr k = graph_.coordinates.variable(depth);
    const Expr own = graph_.coordinates.variable(factor.axis);
    factor.alongDepth = typicalStride(*load, k) <= typicalStride(*load, own);
    factor.contiguousBytes = load->isContiguousAlong(factor.alongDepth ? k : own) ? load->elementBytes : 0;
}

Expr Product::cutIntoTiles(DimensionId axis, const Expr& size) {
    path_.tileNumbers.push_back(graph_.coordinates.add(
        Dimension::Kind::MacroTileNumber, graph_.coordinates[axis].name + "_tile", ceilDiv(extentOf(axis), size)));
    return graph_.coordinates.variable(path_.tileNumbers.back()) * size;
}

Cloner Product::clonerAt(const Factor& factor, DimensionId own, DimensionId k) {
    Cloner cloner(graph_);
    cloner.rename(factor.axis, own);
    cloner.rename(depth, k);
    return cloner;
}

Cloner Product::load(Block& block, const Factor& factor, DimensionId own, DimensionId k) {
    Cloner cloner = clonerAt(factor, own, k);
    for (const OperationId id : factor.loads) {
        const OperationId copy = block.add(cloner(id));
        if (graph_.control.get<op::Load>(id).result == factor.value)
            graph_.mapper.tie(copy, Role::Within, k);
    }
    return cloner;
}

Expr Product::valueOf(const Factor& factor, Cloner& cloner, DataType type, const Expr& k) const {
    const Expr value = cast(type, cloner(factor.value));
    // A factor that is only a load has been given the depth's guard, and so is zero there already.
    return factor.value.asVariable() && !factor.loads.empty() ? value
                                                              : select(less(k, extentOf(depth)), value, zero(type));
}

void Product::prefetch(Block& block, const Factor& factor, const Expr& own, const Expr& k) {
    const Substitution moved{{graph_.coordinates.variable(factor.axis), own}, {graph_.coordinates.variable(depth), k}};
    IndexWalker walker(graph_.coordinates);
    for (const OperationId id : factor.loads) {
        const Expr offset = walker.index(*graph_.mapper.find(id, Role::Address));
        const bool isGathered = std::ranges::any_of(
            variablesOf(offset), [](const Expr& v) { return v.asVariable()->origin == Origin::Local; });
        if (!isGathered && std::ranges::all_of(moved, [&](const auto& m) { return dependsOn(offset, m.first); }))
            block.add(op::Prefetch{{graph_.control.get<op::Load>(id).place.storage, substitute(offset, moved)}});
    }
}

void Product::addEpilogue(Block& block, DimensionId row, DimensionId column, const Expr& sum) {
    Cloner cloner(graph_);
    cloner.rename(factors[0].axis, row);
    cloner.rename(factors[1].axis, column);
    cloner.rename(sum_, sum);
    for (const OperationId id : epilogue_)
        block.add(cloner(id));
}

OperationId Product::addDepthLoop(Block& block, std::int64_t size,
                                  const std::function<void(Block&, const Expr&)>& fill) {
    repeat(graph_, block, "k", ceilDiv(extentOf(depth), size), op::ForLoop::Kind::Serial,
           [&](Block& body, const Expr& step) { fill(body, step * size); })
        .reduces = true;
    return block.operations().back();
}

std::vector<std::size_t> pathsWithTiledProducts(const KernelGraph& graph) {
    return pathsWhere(graph, [&](const Path& path) { return path.product.has_value(); });
}

void forEachSum(KernelGraph& graph, Block& block, const TiledProduct& product,
                const std::function<void(Block&, const Expr& offset, int lanes)>& visit) {
    const OperationId store = graph.control.all<op::Store>(block.add(Cloner(graph)(product.zeroing))).front();
    const op::Store zeroes = graph.control.get<op::Store>(store);
    const auto address = graph.mapper.find(store, Role::Address);
    Block body(graph);
    visit(body, address ? IndexWalker(graph.coordinates).index(*address) : zeroes.place.offset,
          zeroes.value.type().lanes);
    graph.control.replace(store, body.operations());
}

Expr offsetInWorkgroup(const KernelGraph& graph, const Expr& offset, int lanes) {
    return offset * graph.workgroupSize +
           (graph.machine.hasWorkitems ? graph.coordinates.variable(graph.workitem) : 0) * lanes;
}

} // namespace tileroll
