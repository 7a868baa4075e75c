#include "sections/hazards.hpp"

#include <algorithm>

namespace tileroll::sections {
namespace {

/// Whether the read differs from the write only along axes that all lie within one point of the section.
bool differsOnlyWithinRow(const Index& read, const Assignment& write, const Draft& draft) {
    for (std::size_t k = 0; k < read.size(); ++k) {
        const Expr& written = write.index[k];
        const auto isUsed = [&](const Expr& axis) { return dependsOn(written, axis); };
        const bool picksRow = std::ranges::any_of(draft.axes, isUsed) || locatesItem(written);
        if (picksRow && (read[k] != written || std::ranges::any_of(write.axes, isUsed)))
            return false;
    }
    return true;
}

/// Whether a pass over `axes` reads just what the write's own loops go on to write.
bool sweepsSameElements(const Index& read, const std::vector<Expr>& axes, const Assignment& write) {
    if (extentsOf(axes) != extentsOf(write.axes))
        return false;
    Substitution pairs;
    for (std::size_t k = 0; k < axes.size(); ++k)
        pairs.emplace(axes[k], write.axes[k]);
    return std::ranges::equal(read, write.index, {}, [&](const Expr& position) { return substitute(position, pairs); });
}

bool attends(const DraftPass& pass) {
    return !pass.folds.empty() && partsOf(pass.folds[0]).role >= Fold::Role::AlongKeys;
}

bool isSafe(const Expr& load, const DraftPass& pass, const Draft& draft) {
    const Index read = indexOf(load);
    if (!pass.folds.empty() && partsOf(pass.folds[0]).role >= Fold::Role::Sort)
        return false;
    if (pass.folds.empty())
        return std::ranges::any_of(pass.assignments, [&](const Assignment& write) {
            return write.buffer == sourceOf(load) && write.index == read;
        });
    return std::ranges::any_of(draft.assignments, [&](const Assignment& write) {
        return write.buffer == sourceOf(load) &&
               (differsOnlyWithinRow(read, write, draft) || sweepsSameElements(read, pass.axes, write));
    });
}

} // namespace

std::set<int> racingBuffers(std::span<const Draft> launch) {
    std::set<int> written;
    for (const Draft& draft : launch)
        for (const Assignment& assignment : draft.assignments)
            written.insert(assignment.buffer);
    std::set<int> racing;
    for (const Draft& draft : launch)
        for (const DraftPass& pass : passesOf(draft))
            for (const Expr& load : termsIn(pass.roots(), Term::Load, attends(pass) ? Folds::Enter : Folds::Skip))
                if (written.contains(sourceOf(load)) && !isSafe(load, pass, draft))
                    racing.insert(sourceOf(load));
    return racing;
}

} // namespace tileroll::sections
