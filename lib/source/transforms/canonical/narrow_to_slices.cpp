#include "transforms/canonical.hpp"

#include "analysis/queries.hpp"

#include <algorithm>
#include <set>

namespace tileroll {
namespace {

// Each costs a copy of the stored values.
constexpr std::size_t mostCuts = 16;

/// Outside `begin` to `end`, the loop changes nothing.
struct Slice {
    OperationId loop;
    std::vector<Expr> begins{};
    std::vector<Expr> ends{};
};

/// A store in place, and the load of what it overwrites.
struct Update {
    Expr value;
    op::Load old;
};

/// Nothing unless every store of the innermost loop is one.
std::vector<Update> updatesIn(const KernelGraph& graph, OperationId innermost) {
    IndexWalker walker(graph.coordinates);
    const auto placeWalked = [&](OperationId id) {
        const DimensionId address = *graph.mapper.find(id, Mapper::Role::Address);
        return std::tuple(placeOf(graph.control[id])->storage, walker.index(address), walker.guard(address));
    };
    const std::vector<OperationId> loads = graph.control.all<op::Load>(innermost);
    std::vector<Update> updates;
    for (const OperationId store : graph.control.all<op::Store>(innermost)) {
        const auto load = std::ranges::find(loads, placeWalked(store), placeWalked);
        if (load == loads.end())
            return {};
        updates.push_back({graph.control.get<op::Store>(store).value, graph.control.get<op::Load>(*load)});
    }
    return updates;
}

/// The plan-time indices before which a comparison of `axis` changes.
std::set<Expr> cutsAlong(const Expr& axis, const std::vector<Update>& updates) {
    std::set<Expr> cuts;
    for (const Update& update : updates)
        walk(update.value, [&](const Expr& e) {
            const bool compares = (e.op() == Op::Less || e.op() == Op::Equal) && e.operand(0).type().isIndex;
            const Expr step = compares ? coefficientOf(e.operand(0), axis) : Expr();
            const Expr root = step == Expr(1) || step == Expr(-1) ? axis - step * e.operand(0) : Expr();
            if (root && root.time() <= Time::Plan) {
                if (e.op() == Op::Equal || step == Expr(1))
                    cuts.insert(root);
                if (e.op() == Op::Equal || step == Expr(-1))
                    cuts.insert(root + 1);
            }
            return cuts.size() < mostCuts;
        });
    return cuts;
}

bool changesNothingAt(const Expr& axis, const Expr& index, const std::vector<Update>& updates) {
    Rewriter there(Substitution{{axis, index}});
    return std::ranges::all_of(updates, [&](const Update& update) {
        return there(update.value) == update.old.result && there(update.old.place.guard).isTrue();
    });
}

Slice sliceOf(const KernelGraph& graph, OperationId loop, const std::vector<Update>& updates) {
    const Expr axis = graph.variableOf(loop);
    const Expr distance = variable({.name = "distance", .id = -1, .lowest = 0});
    Slice slice{loop};
    for (const Expr& cut : cutsAlong(axis, updates)) {
        if (changesNothingAt(axis, cut - 1 - distance, updates))
            slice.begins.push_back(cut);
        if (changesNothingAt(axis, cut + distance, updates))
            slice.ends.push_back(cut);
    }
    return slice;
}

/// What the comparisons of `axis` with the slice's ends come to inside it.
Substitution settledBy(const Slice& slice, const Expr& axis) {
    Substitution settled;
    const auto settle = [&](const Expr& holds) {
        if (holds.time() == Time::Kernel)
            settled.insert({{holds, boolean(true)}, {logicalNot(holds), boolean(false)}});
    };
    for (const Expr& begin : slice.begins) {
        settle(lessEqual(begin, axis));
        if (std::ranges::count(slice.ends, begin + 1) > 0)
            settle(equal(axis, begin));
    }
    for (const Expr& end : slice.ends)
        settle(less(axis, end));
    return settled;
}

class NarrowToSlices : public SiteTransform<Slice> {
public:
    NarrowToSlices()
        : SiteTransform("narrow_to_slices", Need::Optimising, "axes that change only in part",
                        {.precedes = {Property::Tiled}}) {}

private:
    std::vector<Slice> find(const KernelGraph& graph) const override {
        std::vector<Slice> found;
        for (const Path& path : graph.paths) {
            if (!passNests(graph, path).empty())
                continue;
            const std::vector<OperationId> loops = sectionLoops(graph, path);
            const std::vector<Update> updates = updatesIn(graph, loops.back());
            for (const OperationId loop : loops)
                if (Slice slice = sliceOf(graph, loop, updates);
                    graph.extentOf(loop).time() <= Time::Plan && slice.begins.size() + slice.ends.size() > 0)
                    found.push_back(std::move(slice));
        }
        return found;
    }

    void change(KernelGraph& graph, const Slice& slice) const override {
        Expr begin = 0;
        Expr end = graph.extentOf(slice.loop);
        for (const Expr& cut : slice.begins)
            begin = max(begin, cut);
        for (const Expr& cut : slice.ends)
            end = min(end, cut);
        Rewriter settle(settledBy(slice, graph.variableOf(slice.loop)));
        for (const OperationId id : graph.control.body(slice.loop))
            graph.control.rewrite(id, settle);
        narrow(graph, slice.loop, begin, max(end - begin, 0));
    }
};

} // namespace

std::unique_ptr<Transform> makeNarrowToSlices() {
    return std::make_unique<NarrowToSlices>();
}

} // namespace tileroll
