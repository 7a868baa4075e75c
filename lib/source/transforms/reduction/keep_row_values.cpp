#include "transforms/reduction.hpp"

#include "analysis/queries.hpp"
#include "support/stack.hpp"
#include "transforms/block.hpp"
#include "transforms/reduction/rows.hpp"
#include "transforms/reduction/shared_reads.hpp"

#include <algorithm>
#include <unordered_set>

namespace tileroll {
namespace {

using Nest = std::vector<OperationId>;

/// A value of one pass, which a later one has too.
struct Kept {
    std::size_t maker;
    Expr made;
    std::vector<std::pair<std::size_t, Expr>> uses{};
};

struct Site {
    std::vector<Nest> passes;
    std::int64_t longest;
    std::vector<Kept> kept{};
};

/// Those with the first one's extents.
std::vector<Nest> likePasses(const KernelGraph& graph, OperationId reduce) {
    const auto extentOf = [&](OperationId loop) { return graph.extentOf(loop); };
    std::vector<Nest> passes;
    for (const OperationId id : graph.control.body(*graph.control.parent(reducingLoops(graph, reduce).front())))
        if (const Nest nest = nestFrom(graph, id);
            !nest.empty() && (passes.empty() || std::ranges::equal(nest, passes.front(), {}, extentOf, extentOf)))
            passes.push_back(nest);
    return passes;
}

std::vector<Expr> valuesIn(const KernelGraph& graph, const Nest& pass) {
    std::vector<Expr> values;
    for (const OperationId id : graph.control.body(pass.back())) {
        if (const auto* fold = graph.control.find<op::Fold>(id))
            values.insert(values.end(), fold->terms.begin(), fold->terms.end());
        if (const auto* store = graph.control.find<op::Store>(id))
            values.push_back(store->value);
    }
    return values;
}

/// Goes through the passes in order, and knows each value by its form in terms of the first.
class Finder {
public:
    Finder(const KernelGraph& graph, Site& site, std::int64_t bytes) : graph_(graph), site_(site), bytesLeft_(bytes) {}

    void search(std::size_t pass) {
        const Nest& nest = site_.passes[pass];
        Substitution renaming;
        for (std::size_t i = 0; i < nest.size(); ++i)
            renaming[graph_.variableOf(nest[i])] = graph_.variableOf(site_.passes.front()[i]);
        for (const LoadedElement& element : elementsLoadedIn(graph_, nest.back())) {
            if (!pairLoads({element}, loads_, renaming))
                loads_.push_back({element.result, element.buffer, substitute(element.offset, renaming),
                                  substitute(element.guard, renaming)});
            if (dependsOn(element.offset, graph_.variableOf(nest.back())))
                cost_[element.result] = Cost::Low;
        }
        Rewriter inFirstTerms(std::move(renaming));
        std::unordered_set<Expr> visited;
        for (const Expr& value : valuesIn(graph_, nest))
            walk(value, [&](const Expr& e) {
                return costOf(e) == Cost::High && visited.insert(e).second && !reuses(pass, e, inFirstTerms(e));
            });
    }

private:
    /// `None` is for what does not change along the row.
    enum class Cost : std::uint8_t { None, Low, High };

    Cost costOf(const Expr& e) {
        if (stackIsLow())
            return onNewStack([&] { return costOf(e); });
        if (const auto known = cost_.find(e); known != cost_.end())
            return known->second;
        Cost cost = Cost::None;
        for (const Expr& operand : e.operands())
            cost = std::max(cost, costOf(operand));
        const bool isFunction = e.op() == Op::Pow || (e.op() >= Op::Exp && e.op() <= Op::Atan2);
        return cost_[e] = cost != Cost::None && isFunction ? Cost::High : cost;
    }

    bool reuses(std::size_t pass, const Expr& e, const Expr& form) {
        const Kept& first = seen_.try_emplace(form, Kept{pass, e}).first->second;
        if (first.maker == pass || e.type().isIndex || e.type() == DataType::Bool)
            return false;
        auto kept =
            std::ranges::find_if(site_.kept, [&](auto& k) { return k.maker == first.maker && k.made == first.made; });
        if (kept == site_.kept.end()) {
            if ((bytesLeft_ -= site_.longest * sizeOf(e.type().element)) < 0)
                return false;
            kept = site_.kept.insert(kept, first);
        }
        kept->uses.emplace_back(pass, e);
        return true;
    }

    const KernelGraph& graph_;
    Site& site_;
    std::int64_t bytesLeft_;
    std::vector<LoadedElement> loads_;
    std::unordered_map<Expr, Cost> cost_;
    std::unordered_map<Expr, Kept> seen_;
};

Expr positionIn(const KernelGraph& graph, const Nest& pass) {
    Expr position = 0;
    for (const OperationId loop : pass)
        position = position * graph.extentOf(loop) + graph.variableOf(loop);
    return position;
}

class KeepRowValues : public SiteTransform<Site> {
public:
    KeepRowValues()
        : SiteTransform("keep_row_values", Need::Optimising, "paths whose passes repeat costly work",
                        {.precedes = {Property::ReductionsTiled, Property::Tiled}}) {}

private:
    std::vector<Site> find(const KernelGraph& graph) const override {
        std::vector<Site> found;
        if (graph.machine.hasWorkitems)
            return found;
        const std::int64_t budget =
            graph.schedule.sharedMemory ? graph.schedule.sharedMemory : graph.machine.sharedBytes;
        for (const Path& path : graph.paths) {
            const std::vector<OperationId> reduces = graph.control.all<op::Fold>(path.top);
            // Across rows, every lane would need room for the longest row.
            if (reduces.empty() || graph.sections[path.section].steered || path.tiled || runsAcrossRows(graph, path))
                continue;
            Site site{likePasses(graph, reduces.front()), longestFusedRow};
            site.longest = std::clamp<std::int64_t>(
                lengthOf(graph, site.passes.front()).asInteger().value_or(site.longest), 1, site.longest);
            Finder finder(graph, site, budget / 2);
            for (std::size_t pass = 0; pass < site.passes.size(); ++pass)
                finder.search(pass);
            if (!site.kept.empty())
                found.push_back(std::move(site));
        }
        return found;
    }

    void change(KernelGraph& graph, const Site& site) const override {
        Block declarations(graph);
        std::vector<Block> loads(site.passes.size(), Block(graph));
        std::vector<Substitution> reloaded(site.passes.size());
        for (const Kept& kept : site.kept) {
            const StorageId storage = declarations.declare({.kind = Storage::Kind::Shared,
                                                            .name = "kept",
                                                            .type = kept.made.type().element,
                                                            .size = site.longest});
            const Nest& maker = site.passes[kept.maker];
            graph.control.insertAfter(graph.control.body(maker.back()).back(),
                                      {graph.addStore(storage, positionIn(graph, maker), kept.made)});
            for (const auto& [pass, value] : kept.uses)
                reloaded[pass][value] = loads[pass].load(storage, positionIn(graph, site.passes[pass]));
        }
        for (std::size_t pass = 0; pass < site.passes.size(); ++pass) {
            Rewriter reload(reloaded[pass]);
            for (const OperationId id : graph.control.body(site.passes[pass].back()))
                graph.control.rewrite(id, reload);
            graph.control.prepend(site.passes[pass].back(), loads[pass].operations());
        }
        graph.control.insertBefore(site.passes.front().front(), declarations.operations());
    }
};

} // namespace

std::unique_ptr<Transform> makeKeepRowValues() {
    return std::make_unique<KeepRowValues>();
}

} // namespace tileroll
