#include "transforms/product/product.hpp"
#include "analysis/access_patterns.hpp"
#include "analysis/queries.hpp"
#include "tileroll/unstable/loops.hpp"

#include <algorithm>

namespace tileroll {
namespace {

using Nest = std::vector<OperationId>;
using Role = Mapper::Role;

// A smaller result would leave most of a tile empty.
constexpr int fewestResults = 64;
// On the CPU, a product of at most this depth is faster as a reduction.
constexpr int shallowestProduct = 4;

struct Parts {
    Nest depth;
    op::Fold fold;
    std::array<Nest, 2> own{};
    Nest batch{};
};

std::optional<Parts> partsOf(const KernelGraph& graph, const Path& path) {
    const Nest folds = graph.control.all<op::Fold>(path.top);
    if (path.tiled || folds.size() != 1 || !graph.control.get<op::Fold>(folds.front()).left)
        return std::nullopt;
    Parts parts{reducingLoops(graph, folds.front()), graph.control.get<op::Fold>(folds.front())};
    const auto byLeft = computationOf(graph, parts.depth.back(), parts.fold.left).uses;
    const auto byRight = computationOf(graph, parts.depth.back(), parts.fold.right).uses;
    for (const OperationId loop : sectionLoops(graph, path)) {
        const bool left = byLeft.contains(graph.variableOf(loop));
        const bool right = byRight.contains(graph.variableOf(loop));
        (left == right ? parts.batch : parts.own[right]).push_back(loop);
    }
    return parts;
}

std::optional<AccessPattern> heaviestStore(const KernelGraph& graph, const Path& path) {
    return heaviest(graph, accessesIn(graph, path.top), [](const AccessPattern& access) { return access.isStore; });
}

} // namespace

bool isMatrixProduct(const KernelGraph& graph, const Path& path) {
    const auto parts = partsOf(graph, path);
    if (!parts)
        return false;
    // A tile or a directive that was chosen for a matrix by a vector names the loops of a reduction.
    const bool takesVector =
        !graph.machine.hasWorkitems && graph.schedule.tile.empty() && !graph.sections[path.section].steered;
    if (takesVector && lessEqual(lengthOf(graph, parts->depth), shallowestProduct).isTrue())
        return false;
    return (takesVector || (!parts->own[0].empty() && !parts->own[1].empty())) &&
           !lessEqual(lengthOf(graph, parts->own[0]) * lengthOf(graph, parts->own[1]), fewestResults).isTrue();
}

void Epilogue::add(KernelGraph& graph, Block& block, DimensionId row, DimensionId column,
                   const Substitution& results) const {
    Cloner cloner(graph);
    cloner.rename(rows, row);
    cloner.rename(columns, column);
    for (const auto& [result, value] : results)
        cloner.rename(result, value);
    for (const OperationId id : operations) {
        const OperationId copy = block.add(cloner(id));
        if (graph.control.find<op::Store>(copy))
            graph.mapper.tie(copy, Role::Within, {row, column});
    }
}

int Epilogue::bytesAlong(const KernelGraph& graph, const Path& path, DimensionId axis) const {
    const auto store = heaviest(graph, accessesIn(graph, path.top), [&](const AccessPattern& access) {
        return access.isStore && std::ranges::count(operations, access.operation) > 0;
    });
    return store && store->isContiguousAlong(graph.coordinates.variable(axis)) ? store->elementBytes : 0;
}

Product::Product(KernelGraph& graph, Path& path) {
    const Parts parts = *partsOf(graph, path);
    sum = parts.fold.results.front();
    Nest order = parts.batch;
    for (const Nest& loops : parts.own)
        order.insert(order.end(), loops.begin(), loops.end());
    reorder(graph, order);
    for (const OperationId loop : parts.batch)
        makeTileNumber(graph, path, loop);
    const OperationId depthLoop = fuse(graph, parts.depth);
    const std::array axes{fusedAxis(graph, parts.own[0]), fusedAxis(graph, parts.own[1])};
    for (const int side : {0, 1})
        factors[side] =
            factorOf(graph, depthLoop, computationOf(graph, depthLoop, side == 0 ? parts.fold.left : parts.fold.right),
                     axes[side], graph.dimensionOf(depthLoop));
    epilogue = {graph.control.body(*graph.control.parent(depthLoop)), axes[0], axes[1]};
    std::erase(epilogue.operations, depthLoop);
    const auto store = heaviestStore(graph, path);
    const auto strideAlong = [&](int side) { return typicalStride(*store, graph.coordinates.variable(axes[side])); };
    if (store && strideAlong(0) < strideAlong(1))
        swapSides();
}

void Product::swapSides() {
    std::swap(factors[0], factors[1]);
    std::swap(epilogue.rows, epilogue.columns);
}

OperationId addDepthLoop(KernelGraph& graph, Block& block, DimensionId depth, const Expr& size, const Fill& fill) {
    repeat(graph, block, "k", ceilDiv(graph.coordinates[depth].extent, size), op::ForLoop::Kind::Serial,
           [&](Block& body, const Expr& step) { fill(body, step * size); })
        .reduces = true;
    return block.operations().back();
}

bool multipliesTiles(const KernelGraph& graph) {
    return std::ranges::any_of(graph.paths, [](const Path& path) { return path.product || path.attends; });
}

std::vector<std::size_t> pathsWithTiledProducts(const KernelGraph& graph) {
    return pathsWhere(graph, [&](const Path& path) { return path.product.has_value(); });
}

void forEachSum(KernelGraph& graph, Block& block, const TiledProduct& product, const SumVisitor& visit) {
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

Expr loadFromOthers(KernelGraph& graph, Block& block, StorageId storage, const Expr& offset, int lanes) {
    // On the CPU, the ticket has made it visible.
    if (!graph.machine.hasWorkitems)
        return loadLanes(graph, block, storage, offset, lanes);
    std::vector<Expr> values;
    for (int lane = 0; lane < lanes; ++lane) {
        values.push_back(block.load(storage, offset + lane));
        graph.control.get<op::Load>(block.operations().back()).coherent = true;
    }
    return packLanes(std::move(values));
}
} // namespace tileroll
