#include "transforms/vector.hpp"

#include "transforms/memory.hpp"
#include "transforms/memory/stream_stores.hpp"
#include "transforms/tiling/tile_sizes.hpp"

#include <algorithm>
#include <bit>

namespace tileroll {
namespace {

constexpr int fewestLanes = 4;

/// Single accesses of one kind, whose places differ only by constants, and which may all happen at one time.
struct Group {
    bool stores;
    StorageId storage;
    Expr base;
    Expr guard;
    /// By their distance from `base`.
    std::map<std::int64_t, OperationId> members{};
    /// The first load or the last store.
    OperationId anchor{};
};

/// Members of a group that are neighbours in memory.
struct Run {
    OperationId anchor;
    std::vector<OperationId> members;
};

std::int64_t constantIn(const Expr& offset) {
    const std::vector<Expr> terms = termsOf(offset);
    return terms.empty() ? 0 : terms.back().asInteger().value_or(0);
}

class RunFinder {
public:
    RunFinder(const KernelGraph& graph, std::vector<Run>& runs) : graph_(graph), runs_(runs) {}

    void search(OperationId parent) {
        for (const OperationId id : graph_.control.body(parent)) {
            if (graph_.control.find<op::Load>(id) || graph_.control.find<op::Store>(id))
                add(id);
            else if (!graph_.control.find<op::Assign>(id) && !graph_.control.find<op::Prefetch>(id))
                close([](const Group&) { return true; });
        }
        close([](const Group&) { return true; });
    }

private:
    void add(OperationId id) {
        const op::Place& place = *placeOf(graph_.control[id]);
        if (graph_[place.storage].kind != Storage::Kind::Global)
            return;
        const auto* store = graph_.control.find<op::Store>(id);
        const auto* load = graph_.control.find<op::Load>(id);
        const bool isSingle =
            store ? store->value.type().lanes == 1 : load->result.type().lanes == 1 && !load->coherent;
        const std::int64_t distance = constantIn(place.offset);
        const Group own{store != nullptr, place.storage, place.offset - distance, place.guard};
        const auto takes = [&](const Group& g) {
            return isSingle && g.stores == own.stores && g.storage == own.storage && g.base == own.base &&
                   g.guard == own.guard && !g.members.contains(distance);
        };
        // Nothing may move past a store to its tensor, nor a store past a load.
        close([&](const Group& g) {
            return graph_[g.storage].buffer == graph_[own.storage].buffer && (g.stores || own.stores) && !takes(g);
        });
        if (!isSingle)
            return;
        const auto found = std::ranges::find_if(open_, takes);
        Group& group = found == open_.end() ? open_.emplace_back(own) : *found;
        if (group.stores || group.members.empty())
            group.anchor = id;
        group.members[distance] = id;
    }

    void close(const std::function<bool(const Group&)>& ends) {
        for (const Group& group : open_)
            if (ends(group))
                cutIntoRuns(group);
        std::erase_if(open_, ends);
    }

    void cutIntoRuns(const Group& group) {
        std::vector<OperationId> members;
        for (const auto& [distance, id] : group.members) {
            members.push_back(id);
            if (group.members.contains(distance + 1))
                continue;
            if (members.size() % fewestLanes == 0)
                runs_.push_back({group.anchor, members});
            members.clear();
        }
    }

    const KernelGraph& graph_;
    std::vector<Run>& runs_;
    std::vector<Group> open_;
};

/// The widest vector that both divides the run and fits a register.
int lanesOf(const KernelGraph& graph, const Run& run) {
    const DataType type = graph[placeOf(graph.control[run.anchor])->storage].type;
    return std::min(1 << std::countr_zero(run.members.size()), graph.machine.vectorBytes / sizeOf(type));
}

OperationId mergedStore(KernelGraph& graph, std::span<const OperationId> stores, bool mayBypassCache) {
    std::vector<Expr> lanes;
    for (const OperationId id : stores)
        lanes.push_back(graph.control.get<op::Store>(id).value);
    op::Store store{apply(Op::Pack, std::move(lanes)), *placeOf(graph.control[stores.front()])};
    if (mayBypassCache)
        store.streaming = whereItStreams(graph, store);
    return graph.control.add(store);
}

OperationId mergedLoad(KernelGraph& graph, std::span<const OperationId> loads, Substitution& lanes) {
    op::Load load = graph.control.get<op::Load>(loads.front());
    load.result = graph.local(load.result.asVariable()->name, Type(load.result.type().element, int(loads.size())));
    for (int lane = 0; lane < std::ssize(loads); ++lane)
        lanes[resultOf(graph.control[loads[lane]])] = apply(Op::Extract, {load.result, lane});
    return graph.control.add(load);
}

class MergeAccesses : public Transform {
public:
    std::string name() const override { return "merge_accesses"; }
    Contract contract() const override {
        return {.needs = {Property::Resolved},
                .precedes = {Property::ParametersBound},
                .establishes = {Property::AccessesMerged}};
    }

    Outcome stage(const KernelGraph& graph) override {
        runs_.clear();
        if (graph.machine.permutesLanes)
            for (const OperationId id : graph.control.descendants())
                RunFinder(graph, runs_).search(id);
        return {!runs_.empty(), "runs of single accesses: " + (runs_.empty() ? "none" : std::to_string(runs_.size()))};
    }

    void commit(KernelGraph& graph) override {
        Substitution loaded;
        for (const Run& run : runs_) {
            const int lanes = lanesOf(graph, run);
            const bool stores = graph.control.find<op::Store>(run.anchor) != nullptr;
            const DataType type = graph[placeOf(graph.control[run.anchor])->storage].type;
            const bool fillsLines = std::ssize(run.members) * sizeOf(type) >= graph.machine.cacheLineBytes;
            std::vector<OperationId> vectors;
            for (std::size_t first = 0; first < run.members.size(); first += lanes) {
                const auto part = std::span(run.members).subspan(first, lanes);
                vectors.push_back(stores
                                      ? mergedStore(graph, part, fillsLines && graph.willHave(Property::StoresStreamed))
                                      : mergedLoad(graph, part, loaded));
            }
            graph.control.insertBefore(run.anchor, vectors);
        }
        // Only now, since the runs of a group share an anchor, which is a member of one.
        for (const Run& run : runs_)
            for (const OperationId id : run.members)
                graph.control.replace(id, {});
        Rewriter rewriter(std::move(loaded));
        graph.control.rewrite(ControlGraph::root(), rewriter);
    }

private:
    std::vector<Run> runs_;
};

} // namespace

std::unique_ptr<Transform> makeMergeAccesses() {
    return std::make_unique<MergeAccesses>();
}

} // namespace tileroll
