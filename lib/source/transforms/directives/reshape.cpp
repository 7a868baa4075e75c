// The directives that change a nest's shape: split, fuse, reorder and start.
#include "transforms/directives/directive.hpp"
#include "transforms/tiling.hpp"
#include "transforms/tiling/name_loops.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>

namespace tileroll {
namespace {

using Kind = op::ForLoop::Kind;
using Nest = std::vector<OperationId>;

constexpr std::int64_t largestNumber = 1 << 20;

class SplitDirective : public Directive {
public:
    SplitDirective(const std::string& loop, std::int64_t factor)
        : Directive(fmt::format("split {} {}", loop, factor), {loop}), factor_(factor) {
        requireRange("the factor", factor, 1, largestNumber);
    }

private:
    void examine(const KernelGraph& graph, const NamedLoops& site) const override {
        const OperationId loop = site.loop();
        requirePlain(graph, loop);
        const Expr extent = graph.extentOf(loop);
        const bool isVector = isLoopOfKind(graph, loop, Kind::Vectorised);
        if (isVector && !std::has_single_bit(std::uint64_t(factor_)))
            refuse(graph, loop, "is vectorised, and a vector's lanes are a power of two");
        if ((isVector || isLoopOfKind(graph, loop, Kind::Unrolled)) && factor_ > extent.asInteger())
            refuse(graph, loop, fmt::format("is written out, and has only {} iterations", toString(extent)));
        if (isMeetingPlace(graph, loop) &&
            (isVector || (graph.machine.hasWorkitems && mod(extent, factor_) != Expr(0))))
            refuse(graph, loop, "has work-items or workgroups exchange results in it");
    }

    void change(KernelGraph& graph, const NamedLoops& site) const override {
        const SplitLoops loops = splitNamed(graph, graph.paths[site.path], site.loop(), factor_);
        if (!isLoopOfKind(graph, loops.outer, Kind::Vectorised))
            return;
        setKind(graph, loops.outer, Kind::Unrolled);
        if (factor_ == 1)
            setKind(graph, loops.inner, Kind::Unrolled);
    }

    std::int64_t factor_;
};

class FuseDirective : public Directive {
public:
    explicit FuseDirective(const std::vector<std::string>& loops)
        : Directive(fmt::format("fuse {}", fmt::join(loops, " ")), loops),
          fused_(fmt::to_string(fmt::join(loops, "_"))) {
        if (loops.size() < 2)
            refuse("it takes two loops or more");
    }

private:
    void examine(const KernelGraph& graph, const NamedLoops& site) const override {
        const auto& first = graph.control.get<op::ForLoop>(site.loop());
        for (std::size_t i = 0; i < site.loops.size(); ++i) {
            const OperationId id = site.loops[i];
            const auto& loop = graph.control.get<op::ForLoop>(id);
            requirePlain(graph, id);
            if (i > 0 && graph.control.body(site.loops[i - 1]) != Nest{id})
                refuse(graph, id, "is not all that the loop named before it holds");
            if (loop.kind == Kind::Vectorised)
                refuse(graph, id, "is vectorised");
            if (loop.reduces != first.reduces)
                refuse("only some of them are reduction loops");
            if (graph.machine.hasWorkitems && (loop.kind == Kind::Parallel) != (first.kind == Kind::Parallel))
                refuse("the work-items share only some of them");
        }
    }

    void change(KernelGraph& graph, const NamedLoops& site) const override {
        const Kind kind = graph.control.get<op::ForLoop>(site.loop()).kind;
        const bool alike =
            std::ranges::all_of(site.loops, [&](OperationId id) { return isLoopOfKind(graph, id, kind); });
        const std::string fused = freeLoopName(graph, graph.paths[site.path], fused_);
        auto& loop = graph.control.get<op::ForLoop>(fuse(graph, site.loops));
        loop.name = fused;
        loop.kind = alike ? kind : Kind::Serial;
    }

    std::string fused_;
};

class ReorderDirective : public Directive {
public:
    explicit ReorderDirective(const std::vector<std::string>& loops)
        : Directive(fmt::format("reorder {}", fmt::join(loops, " ")), loops) {
        if (loops.size() < 2)
            refuse("it takes two loops or more");
    }

private:
    /// From the outermost of the named loops to the innermost, as far as they are perfectly nested.
    static Nest spanOf(const KernelGraph& graph, const NamedLoops& site) {
        const auto isNamed = [&](OperationId id) { return std::ranges::count(site.loops, id) > 0; };
        Nest nest = nestAround(graph, site.loop());
        nest.erase(nest.begin(), std::ranges::find_if(nest, isNamed));
        while (!isNamed(nest.back()))
            nest.pop_back();
        return nest;
    }

    void examine(const KernelGraph& graph, const NamedLoops& site) const override {
        const Nest span = spanOf(graph, site);
        for (const OperationId id : site.loops) {
            requirePlain(graph, id);
            if (std::ranges::count(span, id) == 0)
                refuse("they are not perfectly nested: one is beside another, or has other work beside it");
        }
        for (const OperationId id : span) {
            requireOrderless(graph, id);
            if (graph.control.get<op::ForLoop>(id).reduces != graph.control.get<op::ForLoop>(span.front()).reduces)
                refuse("only some of them are reduction loops");
        }
    }

    void change(KernelGraph& graph, const NamedLoops& site) const override {
        Nest order = spanOf(graph, site);
        auto next = site.loops.begin();
        for (OperationId& id : order)
            if (std::ranges::count(site.loops, id) > 0)
                id = *next++;
        reorder(graph, order);
    }
};

class StartDirective : public Directive {
public:
    StartDirective(const std::string& loop, std::int64_t first)
        : Directive(fmt::format("start {} {}", loop, first), {loop}), first_(first) {
        requireRange("the first index", first, 0, largestNumber);
    }

private:
    void examine(const KernelGraph& graph, const NamedLoops& site) const override {
        requirePlain(graph, site.loop());
        requireSerial(graph, site.loop());
    }

    void change(KernelGraph& graph, const NamedLoops& site) const override {
        auto& loop = graph.control.get<op::ForLoop>(site.loop());
        const DimensionId fromZero = graph.dimensionOf(site.loop());
        const DimensionId counted = graph.coordinates.add(Dimension::Kind::ForLoop, loop.name, loop.end + first_);
        graph.coordinates.connect(Affine{1, -first_}, {counted}, {fromZero});
        graph.mapper.untie(site.loop(), Mapper::Role::Defines);
        graph.mapper.tie(site.loop(), Mapper::Role::Defines, counted);
        loop.kind = Kind::Serial;
        loop.variable = graph.coordinates.variable(counted);
        loop.begin = first_;
        loop.end = loop.end + first_;
    }

    std::int64_t first_;
};

} // namespace

std::shared_ptr<Transform> directive::split(const std::string& loop, std::int64_t factor) {
    return std::make_shared<SplitDirective>(loop, factor);
}

std::shared_ptr<Transform> directive::fuse(const std::vector<std::string>& loops) {
    return std::make_shared<FuseDirective>(loops);
}

std::shared_ptr<Transform> directive::reorder(const std::vector<std::string>& loops) {
    return std::make_shared<ReorderDirective>(loops);
}

std::shared_ptr<Transform> directive::start(const std::string& loop, std::int64_t first) {
    return std::make_shared<StartDirective>(loop, first);
}

} // namespace tileroll
