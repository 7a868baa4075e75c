#include "transforms/vector.hpp"

#include "transforms/memory.hpp"
#include "transforms/memory/stream_stores.hpp"
#include "transforms/tiling/tile_sizes.hpp"
#include "transforms/vector/lanes.hpp"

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
    /// By their distance from `base`. Only loads may share a place.
    std::multimap<std::int64_t, OperationId> members{};
    /// The first load or the last store.
    OperationId anchor{};
};

/// Members of a group that are neighbours in memory. Loads may leave short gaps, which lie inside their tensor.
struct Run {
    OperationId anchor;
    std::multimap<std::int64_t, OperationId> members{};

    std::int64_t first() const { return members.begin()->first; }
    int length() const { return int(members.rbegin()->first - first()) + 1; }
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
                   g.guard == own.guard && !(g.stores && g.members.contains(distance));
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
        group.members.emplace(distance, id);
    }

    void close(const std::function<bool(const Group&)>& ends) {
        for (const Group& group : open_)
            if (ends(group))
                cutIntoRuns(group);
        std::erase_if(open_, ends);
    }

    void cutIntoRuns(const Group& group) {
        Run run{group.anchor};
        int places = 0;
        for (auto member = group.members.begin(); member != group.members.end();) {
            places += !run.members.contains(member->first);
            const std::int64_t distance = run.members.insert(*member++)->first;
            if (member != group.members.end() && member->first - distance <= (group.stores ? 1 : longestSpannedStep))
                continue;
            const bool isExact = places == run.length() && places % fewestLanes == 0;
            if (isExact || (!group.stores && places >= fewestLanes))
                runs_.push_back(run);
            run.members.clear();
            places = 0;
        }
    }

    const KernelGraph& graph_;
    std::vector<Run>& runs_;
    std::vector<Group> open_;
};

/// The widest vector that fits a register, and divides the run if any vector does.
int lanesOf(const KernelGraph& graph, const Run& run) {
    const DataType type = graph[placeOf(graph.control[run.anchor])->storage].type;
    const auto length = unsigned(run.length());
    const unsigned widest = length % fewestLanes == 0 ? 1U << std::countr_zero(length) : std::bit_floor(length);
    return std::min(int(widest), graph.machine.vectorBytes / sizeOf(type));
}

std::vector<OperationId> mergedStores(KernelGraph& graph, const Run& run) {
    const DataType type = graph[placeOf(graph.control[run.anchor])->storage].type;
    const bool fillsLines = run.length() * sizeOf(type) >= graph.machine.cacheLineBytes;
    std::vector<OperationId> vectors;
    for (auto member = run.members.begin(); member != run.members.end();) {
        const op::Place place = *placeOf(graph.control[member->second]);
        std::vector<Expr> lanes(lanesOf(graph, run));
        for (Expr& lane : lanes)
            lane = graph.control.get<op::Store>(member++->second).value;
        op::Store store{apply(Op::Pack, std::move(lanes)), place};
        if (fillsLines && graph.willHave(Property::StoresStreamed))
            store.streaming = whereItStreams(graph, store);
        vectors.push_back(graph.control.add(store));
    }
    return vectors;
}

/// The last vector ends with the run, and so may overlap the one before it.
std::vector<OperationId> mergedLoads(KernelGraph& graph, const Run& run, Substitution& loaded) {
    const op::Load first = graph.control.get<op::Load>(run.members.begin()->second);
    const int lanes = lanesOf(graph, run);
    std::vector<OperationId> vectors;
    for (auto member = run.members.begin(); member != run.members.end();) {
        const std::int64_t start =
            std::min<std::int64_t>((member->first - run.first()) / lanes * lanes, run.length() - lanes);
        op::Load load = first;
        load.place.offset = load.place.offset + start;
        load.result = graph.local(first.result.asVariable()->name, Type(first.result.type().element, lanes));
        for (; member != run.members.end() && member->first - run.first() < start + lanes; ++member)
            loaded[resultOf(graph.control[member->second])] =
                apply(Op::Extract, {load.result, member->first - run.first() - start});
        vectors.push_back(graph.control.add(load));
    }
    return vectors;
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
        for (const Run& run : runs_)
            graph.control.insertBefore(run.anchor, graph.control.find<op::Store>(run.anchor)
                                                       ? mergedStores(graph, run)
                                                       : mergedLoads(graph, run, loaded));
        // Only now, since the runs of a group share an anchor, which is a member of one.
        for (const Run& run : runs_)
            for (const auto& [distance, id] : run.members)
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
