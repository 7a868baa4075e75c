#include "sections/store.hpp"

#include <algorithm>

namespace tileroll::sections {
namespace {

// Where a draft's numbers start, for the axes of each role.
constexpr int firstSectionAxis = 0;
constexpr int firstAssignedAxis = 1000;
constexpr int firstFoldedAxis = 2000;

void splice(std::vector<Expr>& axes, const Expr& axis, const std::vector<Expr>& parts) {
    if (const auto found = std::ranges::find(axes, axis); found != axes.end())
        axes.insert(axes.erase(found), parts.begin(), parts.end());
}

std::vector<Expr> renumber(const std::vector<Expr>& axes, int firstId, Substitution& renaming) {
    const Index renumbered = axesOver(extentsOf(axes), firstId);
    for (std::size_t k = 0; k < axes.size(); ++k)
        renaming.emplace(axes[k], renumbered[k]);
    return renumbered;
}

} // namespace

Index Store::newAxes(std::span<const Expr> extents) {
    Index index;
    for (const Expr& extent : extents)
        index.push_back(newAxis(extent));
    return index;
}

const Store::Range& Store::rangeOver(const std::vector<Expr>& extents) {
    const auto found = std::ranges::find(ranges, extents, &Range::extents);
    if (found != ranges.end())
        return *found;
    const Index index = newAxes(extents);
    return ranges.emplace_back(Range{extents, index, axesIn(index)});
}

bool Store::needsEarly(const Expr& use) const {
    return std::ranges::any_of(nodesOf(rootsOf(assignments), Folds::Enter), [&](const Expr& node) {
        return termOf(node) != Term::None && node != use && dependsOn(node, use);
    });
}

void Store::rewrite(Rewriter rewriter) {
    rewriteAll(assignments, rewriter);
    for (Range& range : ranges)
        for (Expr& position : range.index)
            position = rewriter(position);
    if (piece) {
        piece->position = rewriter(piece->position);
        piece->local = rewriter(piece->local);
    }
}

void Store::replaceUses(ir::ValueId value, const std::function<Expr(Index)>& elementAt) {
    rewrite(Rewriter([&](const Expr& e, Rewriter& inner) {
        return termOf(e) == Term::Pending && valueOf(e) == value ? elementAt(indexOf(inner.rebuild(e))) : Expr();
    }));
}

void Store::replaceAxis(const Expr& axis, const Expr& value, const Index& parts) {
    const Expr replaced = axis; // `axis` may live in one of the lists
    const std::vector<Expr> partAxes = axesIn(parts);
    rewrite(Rewriter([&](const Expr& e, Rewriter& rewriter) -> Expr {
        if (e == replaced || e.time() != Time::Kernel)
            return e == replaced ? value : e;
        if (termOf(e) != Term::Fold)
            return {};
        Fold folded = partsOf(e);
        folded.first = rewriter(folded.first);
        folded.second = rewriter(folded.second);
        folded.exponent = rewriter(folded.exponent);
        splice(folded.axes, replaced, partAxes);
        return fold(e.type().element, folded);
    }));
    splice(axes, replaced, partAxes);
    if (outer)
        splice(*outer, replaced, partAxes);
    for (Range& range : ranges)
        splice(range.axes, replaced, partAxes);
}

Draft Store::toDraft() const {
    const bool hasPasses = isClosed || (outer && !termsIn(rootsOf(assignments), Term::Fold).empty());
    std::vector<Expr> sectionAxes;
    std::vector<Expr> assignedAxes;
    for (const Expr& axis : axes)
        (!hasPasses || isOuter(axis) ? sectionAxes : assignedAxes).push_back(axis);

    Substitution renaming;
    Draft draft{perItem, renumber(sectionAxes, firstSectionAxis, renaming), assignments, computedOnce};
    assignedAxes = renumber(assignedAxes, firstAssignedAxis, renaming);
    for (const Range& range : ranges)
        renumber(range.axes, firstFoldedAxis, renaming);
    Rewriter rename(std::move(renaming));
    rewriteAll(draft.assignments, rename);
    for (Assignment& assignment : draft.assignments)
        assignment.axes = assignedAxes;
    return draft;
}

} // namespace tileroll::sections
