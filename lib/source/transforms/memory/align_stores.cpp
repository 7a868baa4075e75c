#include "transforms/memory.hpp"

#include "analysis/access_patterns.hpp"
#include "analysis/queries.hpp"
#include "transforms/memory/stream_stores.hpp"
#include "transforms/tiling/tile_sizes.hpp"

#include <algorithm>

namespace tileroll {
namespace {

using Kind = op::ForLoop::Kind;

// In a shorter run, the lines at its two ends cost more than streaming saves.
constexpr int shortestRunBytes = 512;

/// A serial loop around a vectorised one.
struct Run {
    OperationId vectors;
    OperationId lanes;
    OperationId store;
    /// The store is aligned to this many elements.
    int boundary;
};

int laneCount(const KernelGraph& graph, OperationId lanes) {
    return int(*graph.control.get<op::ForLoop>(lanes).end.asInteger());
}

/// Whether the body only moves elements, and knows them only by their position in the whole run.
bool canMove(const KernelGraph& graph, OperationId vectors, OperationId lanes) {
    const Expr vector = graph.variableOf(vectors);
    const Expr lane = graph.variableOf(lanes);
    const Expr position = variable({.name = "position", .id = -1});
    Rewriter byPosition(Substitution{{lane, position - vector * laneCount(graph, lanes)}});
    return std::ranges::all_of(graph.control.descendants(lanes), [&](OperationId id) {
        const op::Place* place = placeOf(graph.control[id]);
        return place && graph[place->storage].kind != Storage::Kind::Register &&
               std::ranges::none_of(expressionsOf(graph.control[id]),
                                    [&](const Expr& e) { return dependsOn(byPosition(e), vector); });
    });
}

std::optional<Run> findRun(const KernelGraph& graph, OperationId lanes) {
    const OperationId vectors = *graph.control.parent(lanes);
    const std::vector<OperationId> stores = graph.control.all<op::Store>(lanes);
    if (!isLoopOfKind(graph, vectors, Kind::Serial) || graph.control.body(vectors).size() > 1 || stores.size() != 1 ||
        !graph.control.get<op::Store>(stores.front()).streaming.isFalse())
        return std::nullopt;
    const auto& loop = graph.control.get<op::ForLoop>(vectors);
    const op::Place& place = graph.control.get<op::Store>(stores.front()).place;
    const int elementBytes = sizeOf(graph[place.storage].type);
    const int bytes = laneCount(graph, lanes) * elementBytes;
    if (!mayStream(graph, place.storage, bytes) || !loop.end || loop.begin != Expr(0) || loop.step != Expr(1) ||
        less(loop.end * bytes, shortestRunBytes).isTrue() ||
        coefficientOf(place.offset, graph.variableOf(lanes)) != Expr(1))
        return std::nullopt;

    // A scatter's elements each go to a place of their own.
    const auto steersStore = [&](OperationId id) {
        return dependsOn(place.offset, graph.control.get<op::Load>(id).result);
    };
    if (std::ranges::any_of(graph.control.all<op::Load>(lanes), steersStore))
        return std::nullopt;
    const int boundary = std::min(bytes, graph.machine.cacheLineBytes) / elementBytes;
    if (isMultipleOf(place.offset - graph.variableOf(lanes), boundary).isTrue() || !waitsForMemory(graph, lanes) ||
        !canMove(graph, vectors, lanes))
        return std::nullopt;
    return Run{vectors, lanes, stores.front(), boundary};
}

void addGuard(KernelGraph& graph, OperationId lanes, const Expr& condition) {
    for (const OperationId id : graph.control.descendants(lanes)) {
        Expr& guard = placeOf(graph.control[id])->guard;
        guard = guard & condition;
    }
}

Expr addressOfOutput(const KernelGraph& graph, const op::Place& place) {
    const int buffer = graph[place.storage].buffer;
    return addressOf(graph.buffers[buffer], buffer);
}

Expr lengthOf(const KernelGraph& graph, const Run& run) {
    return graph.control.get<op::ForLoop>(run.vectors).end * laneCount(graph, run.lanes);
}

/// Plan time.
Expr whereItPays(const KernelGraph& graph, const Run& run) {
    const op::Place& place = *placeOf(graph.control[run.store]);
    const int elementBytes = sizeOf(graph[place.storage].type);
    const Expr longest = upperBound(lengthOf(graph, run), [](const Variable& v) { return v.origin >= Origin::Scalar; });
    const Expr isLong = longest ? lessEqual(shortestRunBytes, longest * elementBytes) : boolean(true);
    const Expr streamsAlready =
        isAligned(graph, place.storage, place.offset - graph.variableOf(run.lanes), run.boundary * elementBytes);
    // Where the cache would do, the lines at the two ends must count for nothing.
    const Expr isVeryLong = longest ? lessEqual(16 * shortestRunBytes, longest * elementBytes) : boolean(false);
    return linesStream(graph) & ((exceedsCache(graph) & isLong) | isVeryLong) & logicalNot(streamsAlready) &
           equal(mod(addressOfOutput(graph, place), elementBytes), 0);
}

void moveToBoundary(KernelGraph& graph, const Run& run) {
    auto& store = graph.control.get<op::Store>(run.store);
    const Expr vector = graph.variableOf(run.vectors);
    const Expr lane = graph.variableOf(run.lanes);
    const Expr start = floorDiv(addressOfOutput(graph, store.place), sizeOf(graph[store.place.storage].type)) +
                       substitute(store.place.offset, {{vector, 0}, {lane, 0}});
    const Expr head = graph.local("head", Type::index(), 0, run.boundary - 1);

    // Of a vector that is cut short, only whole lines stream, and the head has none.
    store.streaming = boolean(true);
    Cloner cloner(graph);
    cloner.rename(vector, 0);
    const OperationId first = cloner(run.lanes);
    addGuard(graph, first, less(graph.variableOf(first), head) & less(0, lengthOf(graph, run)));
    graph.control.insertBefore(run.vectors, {graph.control.add(op::Assign{head, mod(-start, run.boundary)}),
                                             graph.control.add(op::Conditional{less(0, head)}, {first})});

    Rewriter moveUp(Substitution{{lane, lane + head}});
    for (const OperationId id : graph.control.body(run.lanes))
        graph.control.rewrite(id, moveUp);
    for (Expr& guard : graph.edgeGuards)
        guard = moveUp(guard);
    graph.edgeGuards.push_back(less(vector * laneCount(graph, run.lanes) + lane + head, lengthOf(graph, run)));
    addGuard(graph, run.lanes, graph.edgeGuards.back());
}

class AlignStores : public SiteTransform<Run> {
public:
    AlignStores()
        : SiteTransform("align_stores", Need::Optimising, "runs of stores that may start anywhere",
                        {.needs = {Property::Resolved}, .precedes = {Property::Vectorised, Property::Unrolled}}) {}

private:
    std::vector<Run> find(const KernelGraph& graph) const override {
        std::vector<Run> found;
        if (graph.willHave(Property::StoresStreamed) && !hasManyPaths(graph))
            for (const OperationId lanes : loopsOfKind(graph, Kind::Vectorised))
                if (const auto run = findRun(graph, lanes))
                    found.push_back(*run);
        return found;
    }

    // The loop stays as it is for tensors that are small or aligned, since moving it costs something in every run.
    void change(KernelGraph& graph, const Run& run) const override {
        const Expr pays = whereItPays(graph, run);
        Cloner cloner(graph);
        const Run copy{cloner(run.vectors), cloner.copyOf(run.lanes), cloner.copyOf(run.store), run.boundary};
        for (const Expr& guard : std::vector(graph.edgeGuards))
            if (dependsOn(guard, graph.variableOf(run.lanes)))
                graph.edgeGuards.push_back(cloner(guard));
        graph.control.insertBefore(graph.control.wrap(run.vectors, op::Conditional{logicalNot(pays)}),
                                   {graph.control.add(op::Conditional{pays}, {copy.vectors})});
        moveToBoundary(graph, copy);
    }
};

} // namespace

std::unique_ptr<Transform> makeAlignStores() {
    return std::make_unique<AlignStores>();
}

} // namespace tileroll
