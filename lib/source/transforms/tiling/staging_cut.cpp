#include "transforms/tiling/staging_cut.hpp"

#include "support/stack.hpp"

#include <algorithm>
#include <unordered_set>

namespace tileroll {
namespace {

/// Which sides of the cut an expression's loads are on. A broadcast load suits either.
struct Sides {
    bool before = false;
    bool after = false;
};

Sides sidesOf(const Expr& e, std::unordered_map<Expr, Sides>& known) {
    if (stackIsLow())
        return onNewStack([&] { return sidesOf(e, known); });
    if (const auto found = known.find(e); found != known.end())
        return found->second;
    Sides sides;
    for (const Expr& operand : e.operands()) {
        const Sides below = sidesOf(operand, known);
        sides = {sides.before || below.before, sides.after || below.after};
    }
    return known[e] = sides;
}

} // namespace

DataType stagedType(const Expr& value) {
    return value.type().element == DataType::Bool ? DataType::I32 : value.type().element;
}

int StagingCut::bytesPerElement() const {
    int bytes = 0;
    for (const Expr& value : values)
        bytes += sizeOf(stagedType(value));
    return bytes;
}

StagingCut findStagingCut(const KernelGraph& graph, OperationId outermost, const Expr& loaded, const Expr& stored) {
    const std::vector<AccessPattern> accesses = accessesIn(graph, outermost);
    std::unordered_map<Expr, Sides> sides;
    for (const AccessPattern& access : accesses)
        if (!access.isStore && dependsOn(access.offset, loaded) && dependsOn(access.offset, stored))
            sides[graph.control.get<op::Load>(access.operation).result] = {access.isContiguousAlong(loaded),
                                                                           !access.isContiguousAlong(loaded)};

    StagingCut cut;
    std::unordered_set<Expr> seen;
    for (const AccessPattern& access : accesses) {
        const auto* store = graph.control.find<op::Store>(access.operation);
        if (!store)
            continue;
        // An in-place store waits, since the second nest may still read what it overwrites.
        const bool inPlace = graph.buffers[graph[store->place.storage].buffer].role == Buffer::Role::InPlace;
        if (access.isContiguousAlong(loaded) && !sidesOf(store->value, sides).after && !inPlace) {
            cut.earlyStores.push_back(access.operation);
            continue;
        }
        walk(store->value, [&](const Expr& e) {
            const Sides uses = sidesOf(e, sides);
            if (!uses.before || !seen.insert(e).second)
                return false;
            if (uses.after || e.type().isIndex)
                return true;
            cut.values.push_back(e);
            return false;
        });
    }
    return cut;
}

bool storesWholeRows(const KernelGraph& graph, OperationId outermost, const Expr& rows, const Expr& length) {
    return std::ranges::any_of(accessesIn(graph, outermost), [&](const AccessPattern& access) {
        return access.isStore && coefficientOf(access.offset, rows) == length;
    });
}

} // namespace tileroll
