// The directives that say how a loop is written: unroll, vectorise and pragma.
#include "transforms/directives/directive.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <charconv>

namespace tileroll {
namespace {

using Kind = op::ForLoop::Kind;

class UnrollDirective : public Directive {
public:
    explicit UnrollDirective(const std::string& loop) : Directive("unroll " + loop, {loop}) {}

private:
    void examine(const KernelGraph& graph, const NamedLoops& site) const override {
        requirePlain(graph, site.loop());
        requireSpare(graph, site.loop());
        requireShort(graph, site.loop());
        // The lanes of a vector meet once for all.
        if (isLoopOfKind(graph, site.loop(), Kind::Vectorised) && isMeetingPlace(graph, site.loop()))
            requireOrderless(graph, site.loop());
    }

    void change(KernelGraph& graph, const NamedLoops& site) const override {
        setKind(graph, site.loop(), Kind::Unrolled);
    }
};

class VectoriseDirective : public Directive {
public:
    explicit VectoriseDirective(const std::string& loop) : Directive("vectorise " + loop, {loop}) {}

private:
    void examine(const KernelGraph& graph, const NamedLoops& site) const override {
        const OperationId loop = site.loop();
        if (isLoopOfKind(graph, loop, Kind::Vectorised))
            return;
        requirePlain(graph, loop);
        requireSpare(graph, loop);
        for (const auto& others : {graph.control.ancestors(loop), graph.control.descendants(loop)})
            for (const OperationId other : others)
                if (isLoopOfKind(graph, other, Kind::Vectorised))
                    refuse(graph, other, "is vectorised already; `vector: 1` leaves the lanes to directives");
        requireShort(graph, loop);
        if (const auto lanes = std::uint64_t(*graph.extentOf(loop).asInteger());
            lanes < 2 || !std::has_single_bit(lanes))
            refuse(graph, loop, fmt::format("has {} iterations, and a vector has 2, 4, 8, 16, 32 or 64 lanes", lanes));
        requireOrderless(graph, loop);
        if (!graph.control.all<op::Conditional>(loop).empty())
            refuse(graph, loop, "holds a branch, on which the lanes could disagree");
    }

    void change(KernelGraph& graph, const NamedLoops& site) const override {
        setKind(graph, site.loop(), Kind::Vectorised);
    }
};

class PragmaDirective : public Directive {
public:
    PragmaDirective(const std::string& loop, std::string_view text)
        : Directive(fmt::format("pragma {} {}", loop, text), {loop}) {
        constexpr std::string_view unroll = "unroll ";
        const char* const end = text.data() + text.size();
        const bool isUnroll = text.starts_with(unroll) && text.size() > unroll.size() &&
                              std::from_chars(text.data() + unroll.size(), end, count_ = 0).ptr == end;
        if (!isUnroll && text != "nounroll")
            refuse("the known pragmas are 'unroll COUNT' and 'nounroll'");
        requireRange("the count", count_, 1, 64);
    }

private:
    Effect effect() const override { return Effect::Hint; }

    void examine(const KernelGraph& graph, const NamedLoops& site) const override { requireSerial(graph, site.loop()); }

    void change(KernelGraph& graph, const NamedLoops& site) const override {
        graph.control.get<op::ForLoop>(site.loop()).pragma =
            fmt::format("{}unroll {}", graph.machine.hasWorkitems ? "" : "GCC ", count_);
    }

    std::int64_t count_ = 1;
};

} // namespace

std::shared_ptr<Transform> directive::unroll(const std::string& loop) {
    return std::make_shared<UnrollDirective>(loop);
}

std::shared_ptr<Transform> directive::vectorise(const std::string& loop) {
    return std::make_shared<VectoriseDirective>(loop);
}

std::shared_ptr<Transform> directive::pragma(const std::string& loop, std::string_view text) {
    return std::make_shared<PragmaDirective>(loop, text);
}

} // namespace tileroll
