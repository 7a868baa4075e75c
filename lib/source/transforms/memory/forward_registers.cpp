#include "transforms/memory.hpp"

#include "analysis/scopes.hpp"

#include <algorithm>

namespace tileroll {
namespace {

/// Follows one body in order, knowing what its own stores have put in registers.
class Forwarder {
public:
    Forwarder(KernelGraph& graph, Aliases& loaded) : graph_(graph), loaded_(loaded) {}

    void run(OperationId parent) {
        for (const OperationId id : graph_.control.body(parent)) {
            loaded_.replaceIn(graph_.control[id]);
            const op::Place* place = placeOf(graph_.control[id]);
            if (!place)
                enter(id);
            else if (graph_[place->storage].kind != Storage::Kind::Register)
                continue;
            else if (graph_.control.find<op::Store>(id))
                remember(id);
            else
                forward(id);
        }
    }

private:
    using Slots = std::map<std::int64_t, OperationId>;

    void enter(OperationId id) {
        for (const OperationId nested : graph_.control.descendants(id))
            if (const op::Place* place = placeOf(graph_.control[nested]))
                stores_.erase(place->storage);
        if (graph_.control.find<op::Leave>(id))
            stores_.clear();
        if (!graph_.control.body(id).empty())
            Forwarder(graph_, loaded_).run(id);
    }

    void remember(OperationId id) {
        const auto& store = graph_.control.get<op::Store>(id);
        const auto offset = store.place.offset.asInteger();
        Slots& slots = stores_[store.place.storage];
        const bool isAlike = slots.empty() || valueOf(slots.begin()->second).type() == store.value.type();
        if (!offset || !store.place.guard.isTrue() || !isAlike) {
            slots.clear();
            return;
        }
        // Every load since the earlier store was forwarded, or it would have been forgotten.
        if (const auto earlier = slots.find(*offset); earlier != slots.end())
            graph_.control.replace(earlier->second, {});
        slots[*offset] = id;
    }

    void forward(OperationId id) {
        const auto& load = graph_.control.get<op::Load>(id);
        Slots& slots = stores_[load.place.storage];
        const auto offset = load.place.offset.asInteger();
        auto slot = offset ? slots.upper_bound(*offset) : slots.begin();
        if (slot != slots.begin() && load.place.guard.isTrue()) {
            --slot;
            const Type stored = valueOf(slot->second).type();
            const std::int64_t lane = *offset - slot->first;
            const bool isWhole = lane == 0 && stored == load.result.type();
            if (isWhole || (load.result.type().lanes == 1 && lane < stored.lanes)) {
                const Expr value = named(slot->second);
                loaded_.define(load.result, isWhole ? value : apply(Op::Extract, {value, lane}));
                graph_.control.replace(id, {});
                return;
            }
        }
        slots.clear();
    }

    Expr& valueOf(OperationId store) { return graph_.control.get<op::Store>(store).value; }

    Expr named(OperationId store) {
        Expr& value = valueOf(store);
        if (!value.asVariable() && value.time() == Time::Kernel) {
            const Expr name = graph_.local(graph_[placeOf(graph_.control[store])->storage].name, value.type());
            graph_.control.insertBefore(store, {graph_.control.add(op::Assign{name, value})});
            value = name;
        }
        return value;
    }

    KernelGraph& graph_;
    Aliases& loaded_;
    std::map<StorageId, Slots> stores_;
};

class ForwardRegisters : public Transform {
public:
    std::string name() const override { return "forward_registers"; }
    Contract contract() const override { return {.needs = {Property::Resolved}}; }

    Outcome stage(const KernelGraph& graph) override {
        const bool found = std::ranges::count(graph.storages, Storage::Kind::Register, &Storage::kind) > 0;
        return {found, found ? "" : "there is no register storage"};
    }

    void commit(KernelGraph& graph) override {
        Aliases loaded;
        Forwarder(graph, loaded).run(ControlGraph::root());
    }
};

} // namespace

std::unique_ptr<Transform> makeForwardRegisters() {
    return std::make_unique<ForwardRegisters>();
}

} // namespace tileroll
