// The directives that say where a loop's iterations run: parallel and bind.
#include "transforms/directives/directive.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace tileroll {
namespace {

using Kind = op::ForLoop::Kind;
using Nest = std::vector<OperationId>;

class PlacingDirective : public Directive {
public:
    using Directive::Directive;

protected:
    Effect effect() const override { return Effect::Bind; }

    void examineForWorkgroups(const KernelGraph& graph, const NamedLoops& site) const {
        const OperationId loop = site.loop();
        requireSpare(graph, loop);
        if (std::ranges::count(nestFrom(graph, graph.paths[site.path].top), loop) == 0)
            refuse(graph, loop, "is not around all of the tile's work, so workgroups cannot take it");
        if (graph.extentOf(loop).time() > Time::Plan)
            refuse(graph, loop, "has an extent that only the device knows");
    }

    void examineForWorkitems(const KernelGraph& graph, OperationId loop) const {
        const Nest nest = nestAround(graph, loop);
        const auto isShared = [&](OperationId id) { return isLoopOfKind(graph, id, Kind::Parallel); };
        if (std::ranges::none_of(nest, isShared) ||
            std::ranges::any_of(graph.control.ancestors(nest.front()), isShared))
            refuse(graph, loop, "is in a nest whose work-items are already bound to another loop");
    }

    void examine(const KernelGraph& graph, const NamedLoops& site) const override {
        requirePlain(graph, site.loop());
        requireIndependent(graph, site.loop());
    }
};

class ParallelDirective : public PlacingDirective {
public:
    explicit ParallelDirective(const std::string& loop) : PlacingDirective("parallel " + loop, {loop}) {}

private:
    void examine(const KernelGraph& graph, const NamedLoops& site) const override {
        PlacingDirective::examine(graph, site);
        if (graph.machine.hasWorkitems)
            examineForWorkitems(graph, site.loop());
        else
            examineForWorkgroups(graph, site);
    }

    void change(KernelGraph& graph, const NamedLoops& site) const override {
        if (graph.machine.hasWorkitems)
            setKind(graph, site.loop(), Kind::Parallel);
        else
            makeTileNumber(graph, graph.paths[site.path], site.loop());
    }
};

class BindToWorkgroups : public PlacingDirective {
public:
    explicit BindToWorkgroups(const std::string& loop) : PlacingDirective("bind " + loop + " workgroups", {loop}) {}

private:
    void examine(const KernelGraph& graph, const NamedLoops& site) const override {
        PlacingDirective::examine(graph, site);
        examineForWorkgroups(graph, site);
    }

    void change(KernelGraph& graph, const NamedLoops& site) const override {
        makeTileNumber(graph, graph.paths[site.path], site.loop());
    }
};

/// Work-item w takes iterations w, w + size and so on, in a loop of rounds. The rest of the nest becomes serial.
class BindToWorkitems : public PlacingDirective {
public:
    explicit BindToWorkitems(const std::string& loop) : PlacingDirective("bind " + loop + " workitems", {loop}) {}

private:
    void examine(const KernelGraph& graph, const NamedLoops& site) const override {
        PlacingDirective::examine(graph, site);
        if (!graph.machine.hasWorkitems)
            refuse("the cpu has no work-items; bind to workgroups, or vectorise");
        examineForWorkitems(graph, site.loop());
    }

    void change(KernelGraph& graph, const NamedLoops& site) const override {
        const OperationId outermost = nestAround(graph, site.loop()).front();
        Nest loops = graph.control.all<op::ForLoop>(outermost);
        loops.push_back(outermost);
        for (const OperationId id : loops)
            if (id == site.loop() || isLoopOfKind(graph, id, Kind::Parallel))
                setKind(graph, id, Kind::Serial);
        const SplitLoops rounds =
            splitNamed(graph, graph.paths[site.path], site.loop(), graph.workgroupSize, {"_round", "_workitem"});
        bind(graph, rounds.inner, graph.workitem);
    }
};

/// Each iteration is as if it were another thread, and one real thread interleaves them: the loop moves to the inside
/// of its nest, short of any lanes, and is unrolled.
class BindToVirtualThreads : public PlacingDirective {
public:
    explicit BindToVirtualThreads(const std::string& loop) : PlacingDirective("bind " + loop + " virtual", {loop}) {}

private:
    static Nest passed(const KernelGraph& graph, OperationId loop) {
        Nest nest = nestFrom(graph, loop);
        nest.erase(nest.begin());
        const auto stops = [&](OperationId id) {
            return isLoopOfKind(graph, id, Kind::Vectorised) || graph.control.get<op::ForLoop>(id).reduces;
        };
        nest.erase(std::ranges::find_if(nest, stops), nest.end());
        return nest;
    }

    void examine(const KernelGraph& graph, const NamedLoops& site) const override {
        PlacingDirective::examine(graph, site);
        requireSpare(graph, site.loop());
        requireShort(graph, site.loop());
    }

    void change(KernelGraph& graph, const NamedLoops& site) const override {
        Nest order = passed(graph, site.loop());
        order.push_back(site.loop());
        reorder(graph, order);
        setKind(graph, site.loop(), Kind::Unrolled);
    }
};

} // namespace

std::shared_ptr<Transform> directive::parallel(const std::string& loop) {
    return std::make_shared<ParallelDirective>(loop);
}

std::shared_ptr<Transform> directive::bind(const std::string& loop, Place place) {
    switch (place) {
    case Place::Workgroups: return std::make_shared<BindToWorkgroups>(loop);
    case Place::Workitems: return std::make_shared<BindToWorkitems>(loop);
    default: return std::make_shared<BindToVirtualThreads>(loop);
    }
}

} // namespace tileroll
