#include "transforms/memory/stream_stores.hpp"
#include "transforms/memory.hpp"

#include "analysis/access_patterns.hpp"
#include "transforms/tiling/tile_sizes.hpp"

#include <algorithm>

namespace tileroll {
namespace {

int bytesOf(const op::Store& store) {
    return store.value.type().lanes * sizeOf(store.value.type().element);
}

/// Whether its unrolled copies would leave parts of many cache lines, which the CPU cannot combine, waiting at once.
bool isScattered(const KernelGraph& graph, OperationId id) {
    const auto& store = graph.control.get<op::Store>(id);
    return bytesOf(store) < graph.machine.cacheLineBytes &&
           std::ranges::any_of(
               graph.control.ancestors(id),
               [&](OperationId loop) {
                   return isLoopOfKind(graph, loop, op::ForLoop::Kind::Unrolled) &&
                          dependsOn(store.place.offset, graph.variableOf(loop)) &&
                          coefficientOf(store.place.offset, graph.variableOf(loop)) != Expr(store.value.type().lanes);
               });
}

class StreamStores : public SiteTransform<OperationId> {
public:
    StreamStores()
        : SiteTransform("stream_stores", Need::Optimising, "stores that can stream",
                        {.needs = {Property::Resolved},
                         .precedes = {Property::ParametersBound},
                         .establishes = {Property::StoresStreamed}}) {}

private:
    std::vector<OperationId> find(const KernelGraph& graph) const override {
        std::vector<OperationId> stores = graph.control.all<op::Store>();
        std::erase_if(stores, [&](OperationId id) {
            const auto& store = graph.control.get<op::Store>(id);
            const bool fillsNoLine = store.place.endLane && bytesOf(store) <= graph.machine.cacheLineBytes;
            return fillsNoLine || !store.streaming.isFalse() ||
                   !mayStream(graph, store.place.storage, bytesOf(store)) || isScattered(graph, id);
        });
        return stores;
    }

    void change(KernelGraph& graph, const OperationId& id) const override {
        auto& store = graph.control.get<op::Store>(id);
        store.streaming = whereItStreams(graph, store);
    }
};

} // namespace

bool mayStream(const KernelGraph& graph, StorageId storage, int vectorBytes) {
    constexpr int narrowestStream = 16;
    return graph.machine.streamsStores && graph[storage].kind == Storage::Kind::Global && !graph[storage].isReadBack &&
           graph.buffers[graph[storage].buffer].role == Buffer::Role::Output && vectorBytes >= narrowestStream;
}

Expr exceedsCache(const KernelGraph& graph) {
    return lessEqual(graph.machine.cacheBytes, graph.work);
}

Expr linesStream(const KernelGraph& graph) {
    return graph.machine.streamingBytes > 0 ? lessEqual(graph.machine.streamingBytes, graph.work) : boolean(false);
}

Expr whereItStreams(const KernelGraph& graph, const op::Store& store) {
    if (!mayStream(graph, store.place.storage, bytesOf(store)))
        return boolean(false);
    // A line that is written partly through the cache and partly past it is many times slower than either.
    return linesStream(graph) & isAligned(graph, store.place.storage, store.place.offset,
                                          std::min(bytesOf(store), graph.machine.cacheLineBytes));
}

std::unique_ptr<Transform> makeStreamStores() {
    return std::make_unique<StreamStores>();
}

} // namespace tileroll
