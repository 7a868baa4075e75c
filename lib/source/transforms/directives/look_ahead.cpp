// The directives that start on a later iteration's loads early: prefetch and pipeline.
#include "analysis/scopes.hpp"
#include "support/nearest_name.hpp"
#include "transforms/block.hpp"
#include "transforms/directives/directive.hpp"
#include "transforms/tiling.hpp"
#include "transforms/tiling/name_loops.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace tileroll {
namespace {

using Kind = op::ForLoop::Kind;
using Nest = std::vector<OperationId>;

/// What `load` is nested in below `loop`, outermost first.
Nest scopesBetween(const KernelGraph& graph, OperationId loop, OperationId load) {
    Nest scopes = graph.control.ancestors(load);
    scopes.erase(std::ranges::find(scopes, loop), scopes.end());
    std::ranges::reverse(scopes);
    return scopes;
}

/// The loads from tensors that move with the loop, and whose addresses need nothing that it computes.
std::vector<OperationId> foreseeableLoads(const KernelGraph& graph, OperationId loop) {
    Definitions computed(graph, loop);
    std::erase_if(computed.variables, [](const Expr& v) { return v.asVariable()->origin == Origin::Dimension; });
    IndexWalker walker(graph.coordinates);
    std::vector<OperationId> loads = graph.control.all<op::Load>(loop);
    std::erase_if(loads, [&](OperationId id) {
        const auto& load = graph.control.get<op::Load>(id);
        const auto address = graph.mapper.find(id, Mapper::Role::Address);
        return graph[load.place.storage].kind != Storage::Kind::Global || load.coherent || !address ||
               computed.storages.contains(load.place.storage) ||
               !dependsOn(walker.index(*address), graph.variableOf(loop)) ||
               computed.areUsedBy(walker.index(*address)) ||
               computed.areUsedBy(walker.guard(*address) & walker.resolve(load.place.guard));
    });
    return loads;
}

/// A cloner whose copies are of iteration `index` of the loop.
Cloner atIteration(KernelGraph& graph, OperationId loop, const Expr& index) {
    const DimensionId other = graph.coordinates.add(Dimension::Kind::Linear, "ahead", graph.extentOf(loop));
    graph.coordinates.connect(PassThrough{}, {graph.coordinates.derive(index)}, {other});
    Cloner cloner(graph);
    cloner.rename(graph.dimensionOf(loop), other);
    return cloner;
}

class PrefetchDirective : public Directive {
public:
    PrefetchDirective(const std::string& tensor, const std::string& loop, std::int64_t distance)
        : Directive(fmt::format("prefetch {} {} {}", tensor, loop, distance), {loop}), tensor_(tensor),
          distance_(distance) {
        requireRange("the distance", distance, 1, 1 << 20);
    }

private:
    Effect effect() const override { return Effect::Hint; }

    std::vector<OperationId> loadsIn(const KernelGraph& graph, OperationId loop) const {
        std::vector<OperationId> loads = foreseeableLoads(graph, loop);
        std::erase_if(loads,
                      [&](OperationId id) { return graph[placeOf(graph.control[id])->storage].name != tensor_; });
        return loads;
    }

    void examine(const KernelGraph& graph, const NamedLoops& site) const override {
        std::vector<std::string> tensors;
        for (const Buffer& buffer : graph.buffers)
            tensors.push_back(buffer.name);
        if (std::ranges::count(tensors, tensor_) == 0)
            refuse(fmt::format("there is no tensor of that name{}", suggestion(tensor_, tensors)));
        if (graph.extentOf(site.loop()) == Expr(1))
            refuse(graph, site.loop(), "is trivial: it has no later iteration to fetch for");
        if (loadsIn(graph, site.loop()).empty())
            refuse(graph, site.loop(), fmt::format("does not move through {} by addresses known ahead", tensor_));
    }

    void change(KernelGraph& graph, const NamedLoops& site) const override {
        Cloner later = atIteration(graph, site.loop(), graph.variableOf(site.loop()) + distance_);
        for (const OperationId load : loadsIn(graph, site.loop())) {
            const OperationId copy = later(load);
            graph.control[copy] = op::Prefetch{op::Place(*placeOf(graph.control[copy]))};
            graph.control.insertBefore(load, {copy});
        }
    }

    std::string tensor_;
    std::int64_t distance_;
};

//     for k: v = x[k]; use(v)     ->     next = x[0];  for k: v = next; next = x[k + 1]; use(v)
//
// `next` has an element for each point of the loops between `k` and the load.
class PipelineDirective : public Directive {
public:
    explicit PipelineDirective(const std::string& loop) : Directive("pipeline " + loop, {loop}) {}

private:
    /// Registers are indexed by constants, so only loops that are written out can lie between.
    static std::vector<OperationId> loadsIn(const KernelGraph& graph, OperationId loop) {
        std::vector<OperationId> loads = foreseeableLoads(graph, loop);
        std::erase_if(loads, [&](OperationId load) {
            return !std::ranges::all_of(scopesBetween(graph, loop, load), [&](OperationId id) {
                return isLoopOfKind(graph, id, Kind::Unrolled) || isLoopOfKind(graph, id, Kind::Vectorised);
            });
        });
        return loads;
    }

    void examine(const KernelGraph& graph, const NamedLoops& site) const override {
        if (graph.extentOf(site.loop()) == Expr(1))
            refuse(graph, site.loop(), "is trivial: it has no later iteration to load for");
        requirePlain(graph, site.loop());
        requireSerial(graph, site.loop());
        if (loadsIn(graph, site.loop()).empty())
            refuse(graph, site.loop(), "has no loads to issue early, but in inner loops or from computed addresses");
    }

    void change(KernelGraph& graph, const NamedLoops& site) const override {
        setKind(graph, site.loop(), Kind::Serial);
        for (const OperationId load : loadsIn(graph, site.loop()))
            loadEarly(graph, graph.paths[site.path], site.loop(), load);
    }

    static void loadEarly(KernelGraph& graph, const Path& path, OperationId loop, OperationId load) {
        const Nest between = scopesBetween(graph, loop, load);
        Expr slot = 0;
        std::int64_t slots = 1;
        for (const OperationId id : between) {
            slot = slot * graph.extentOf(id) + graph.variableOf(id);
            slots *= *graph.extentOf(id).asInteger();
        }
        const Storage tensor = graph[placeOf(graph.control[load])->storage];
        Block before(graph);
        const StorageId next = before.declare(
            {.kind = Storage::Kind::Register, .name = tensor.name + "_next", .type = tensor.type, .size = slots});
        const auto fetch = [&](Cloner& cloner, const Expr& iteration) {
            const OperationId copy = cloner(load);
            auto& early = graph.control.get<op::Load>(copy);
            early.place.guard = early.place.guard & less(iteration, graph.extentOf(loop));
            return std::vector{copy, graph.addStore(next, cloner(slot), early.result)};
        };

        Cloner first = atIteration(graph, loop, 0);
        for (const OperationId id : between) {
            const Dimension dimension = graph.coordinates[graph.dimensionOf(id)];
            first.rename(graph.dimensionOf(id),
                         graph.coordinates.add(dimension.kind, freeLoopName(graph, path, dimension.name + "_first"),
                                               dimension.extent));
        }
        std::vector<OperationId> prologue = fetch(first, 0);
        for (auto id = between.rbegin(); id != between.rend(); ++id)
            prologue = {
                graph.addLoop(first(graph.dimensionOf(*id)), graph.control.get<op::ForLoop>(*id).kind, prologue)};
        for (const OperationId id : prologue)
            before.add(id);
        graph.control.insertBefore(loop, before.operations());

        Cloner following = atIteration(graph, loop, graph.variableOf(loop) + 1);
        std::vector<OperationId> steps = fetch(following, graph.variableOf(loop) + 1);
        steps.insert(steps.begin(), graph.addLoad(graph.control.get<op::Load>(load).result, next, slot));
        graph.control.replace(load, steps);
    }
};

} // namespace

std::shared_ptr<Transform> directive::prefetch(const std::string& tensor, const std::string& loop,
                                               std::int64_t distance) {
    return std::make_shared<PrefetchDirective>(tensor, loop, distance);
}

std::shared_ptr<Transform> directive::pipeline(const std::string& loop) {
    return std::make_shared<PipelineDirective>(loop);
}

} // namespace tileroll
