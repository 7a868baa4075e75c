#include "sections/refine.hpp"

#include <algorithm>

namespace tileroll::sections {
namespace {

constexpr int mostParts = 8;
constexpr std::size_t mostAssignments = 16;
/// Unrolling must leave runs of at least so many neighbouring elements, for vectors.
constexpr std::int64_t shortestRun = 16;

/// The divisions of axes in the indices of the store's accesses.
std::vector<Expr> divisionsOf(const Store& store) {
    std::vector<Expr> positions;
    for (const Expr& node : nodesOf(rootsOf(store.assignments), Folds::Enter))
        if (termOf(node) == Term::Load || termOf(node) == Term::Pending)
            positions.insert(positions.end(), node.operands().begin(), node.operands().end());
    for (const Assignment& assignment : store.assignments)
        positions.insert(positions.end(), assignment.index.begin(), assignment.index.end());
    std::vector<Expr> nodes = nodesOf(positions, Folds::Skip);
    std::erase_if(nodes,
                  [](const Expr& e) { return !e.type().isIndex || (e.op() != Op::FloorDiv && e.op() != Op::Mod); });
    return nodes;
}

struct Split {
    Expr axis;
    Expr inner;
};

/// The splits after which an axis's outer part would pass through a division.
std::vector<Split> splitsOf(const Store& store) {
    std::vector<Split> splits;
    for (const Expr& division : divisionsOf(store)) {
        for (const Expr& term : termsOf(division.operand(0))) {
            for (const Expr& axis : factorsOf(term)) {
                if (!isAxis(axis))
                    continue;
                const Expr step = exactQuotient(term, axis);
                const bool descends = factorsOf(term)[0].asInteger().value_or(1) < 0;
                const Expr inner = exactQuotient(division.operand(1), descends ? -step : step);
                if (inner && inner.asInteger().value_or(2) > 1 && rangeOf(inner).lowest.value_or(-1) >= 0)
                    splits.push_back({axis, inner});
            }
        }
    }
    return splits;
}

void split(Store& store, const Expr& axis, const Expr& outerExtent, const Expr& innerExtent) {
    const Expr outer = store.newAxis(outerExtent);
    const Expr inner = store.newAxis(innerExtent);
    store.replaceAxis(axis, outer * innerExtent + inner, {outer, inner});
}

bool splitOnceExactly(Store& store, bool onlyOwn) {
    for (const auto& [axis, inner] : splitsOf(store)) {
        const Expr outer = exactQuotient(extentOf(axis), inner);
        if (outer && outer.asInteger().value_or(2) > 1 && (!onlyOwn || contains(store.axes, axis))) {
            split(store, axis, outer, inner);
            return true;
        }
    }
    return false;
}

bool splitOncePastTheEnd(Store& store, std::span<const Expr> shape) {
    const Index& stored = store.assignments[0].index;
    for (const auto& [axis, inner] : splitsOf(store)) {
        const auto position = static_cast<std::size_t>(std::ranges::find(stored, axis) - stored.begin());
        if (!inner.asInteger() || position == stored.size() || shape[position] != extentOf(axis))
            continue;
        Store trial = store;
        split(trial, axis, ceilDiv(extentOf(axis), inner), inner);
        splitExactly(trial);
        if (divisionsOf(trial).size() < divisionsOf(store).size()) {
            store = std::move(trial);
            return true;
        }
    }
    return false;
}

/// The comparisons, in the conditions of selects, of this axis alone.
std::vector<Expr> comparisonsOf(const Store& store, const Expr& axis) {
    std::vector<Expr> conditions;
    for (const Expr& node : nodesOf(rootsOf(store.assignments), Folds::Skip))
        if (node.op() == Op::Select)
            conditions.push_back(node.operand(0));
    std::vector<Expr> nodes = nodesOf(conditions, Folds::Skip);
    std::erase_if(nodes, [&](const Expr& e) {
        return (e.op() != Op::Less && e.op() != Op::Equal) || !e.operand(0).type().isIndex || readsMemory(e) ||
               axesIn(e.operands()) != std::vector{axis};
    });
    return nodes;
}

bool decidesAll(std::span<const Expr> comparisons, const Expr& axis, const Expr& inner, const Expr& length, int parts) {
    for (int part = 0; part < parts; ++part)
        for (const Expr& comparison : comparisons)
            if (!substitute(comparison, {{axis, length * part + inner}}).asInteger())
                return false;
    return true;
}

void unroll(Store& store, const Expr& axis, const Expr& inner, const Expr& length, int parts) {
    std::vector<Assignment> assignments;
    const Store whole = store;
    for (int part = 0; part < parts; ++part) {
        store = whole;
        store.replaceAxis(axis, length * part + inner, {inner});
        assignments.insert(assignments.end(), store.assignments.begin(), store.assignments.end());
    }
    store.assignments = std::move(assignments);
}

/// `run` counts the elements of the axes inside this one.
void unrollIfCut(Store& store, const Expr& axis, const Expr& run) {
    const std::vector<Expr> comparisons = comparisonsOf(store, axis);
    for (int parts = 2; !comparisons.empty() && parts <= mostParts; ++parts) {
        const Expr length = exactQuotient(extentOf(axis), parts);
        if (!length || store.assignments.size() * static_cast<std::size_t>(parts) > mostAssignments)
            continue;
        // A stack of reductions has no vectors to lose, and with no axis left its rows may be of any length.
        const bool leavesNoAxis = store.outer && length == Expr(1) && store.axes.size() == store.outer->size() + 1;
        if (!leavesNoAxis && (length * run).asInteger().value_or(shortestRun) < shortestRun)
            continue;
        const Expr inner = store.newAxis(length);
        if (decidesAll(comparisons, axis, inner, length, parts))
            return unroll(store, axis, inner, length, parts);
    }
}

/// The axes of a position, innermost first, if it steps by 1 as they count in row-major order.
std::optional<std::vector<Expr>> digitsOf(const Expr& position, std::vector<Expr> axes) {
    std::vector<Expr> digits;
    for (Expr step = 1; !axes.empty(); step = step * extentOf(digits.back())) {
        const auto next =
            std::ranges::find(axes, step, [&](const Expr& axis) { return coefficientOf(position, axis); });
        if (next == axes.end())
            return {};
        digits.push_back(*next);
        axes.erase(next);
    }
    return digits;
}

/// Returns the position in terms of the merged axis.
Expr mergeDigits(Store& store, const Expr& position, const std::vector<Expr>& digits) {
    const Expr merged = store.newAxis(product(extentsOf(digits)));
    Substitution replacements;
    Expr start = position;
    Expr step = 1;
    for (const Expr& digit : digits) {
        const Expr above = floorDiv(merged, step);
        replacements.emplace(digit, digit == digits.back() ? above : mod(above, extentOf(digit)));
        start = start - step * digit;
        step = step * extentOf(digit);
    }
    replacements.emplace(position, start + merged);
    store.rewrite(Rewriter(std::move(replacements)));
    std::ranges::replace(store.axes, digits[0], merged);
    std::erase_if(store.axes, [&](const Expr& axis) { return contains(digits, axis); });
    return start + merged;
}

} // namespace

void splitExactly(Store& store) {
    while (!store.isClosed && splitOnceExactly(store, false)) {
    }
}

void splitOwnAxes(Store& store) {
    while (splitOnceExactly(store, true)) {
    }
}

void splitPastTheEnd(Store& store, std::span<const Expr> shape) {
    while (!store.outer && store.assignments.size() == 1 && splitOncePastTheEnd(store, shape)) {
    }
}

void unrollParts(Store& store) {
    const std::vector<Expr> axes = store.axes;
    for (std::size_t k = 0; k < axes.size(); ++k)
        if (!store.isClosed && !store.isOuter(axes[k]))
            unrollIfCut(store, axes[k], product(extentsOf(std::span(axes).subspan(k + 1))));
}

std::optional<Index> mergeAxesOf(Store& store, const Index& positions) {
    Index merged;
    std::vector<Expr> used;
    for (const Expr& position : positions) {
        const std::vector<Expr> axes = axesIn({&position, 1});
        const auto isFree = [&](const Expr& axis) { return contains(store.axes, axis) && !contains(used, axis); };
        if (readsMemory(position) || !std::ranges::all_of(axes, isFree))
            return {};
        used.insert(used.end(), axes.begin(), axes.end());
        if (axes.size() <= 1) {
            merged.push_back(position);
            continue;
        }
        const auto digits = digitsOf(position, axes);
        if (!digits || store.outer)
            return {};
        merged.push_back(mergeDigits(store, position, *digits));
    }
    return merged;
}

} // namespace tileroll::sections
