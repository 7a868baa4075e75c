#include "sections/draft.hpp"

#include "sections/temporaries.hpp"

#include <algorithm>

namespace tileroll::sections {
namespace {

DraftPass& passFor(std::vector<DraftPass>& passes, const std::vector<Expr>& axes, int depth) {
    for (DraftPass& pass : passes)
        if (pass.axes == axes && pass.depth == depth)
            return pass;
    return passes.emplace_back(DraftPass{.axes = axes, .depth = depth});
}

} // namespace

std::vector<Expr> DraftPass::roots() const {
    std::vector<Expr> roots = rootsOf(assignments);
    for (const Expr& fold : folds) {
        const Fold parts = partsOf(fold);
        roots.insert(roots.end(), {parts.first, parts.second});
        if (parts.exponent)
            roots.push_back(parts.exponent);
    }
    return roots;
}

std::vector<DraftPass> passesOf(const Draft& draft) {
    std::vector<DraftPass> passes;
    std::unordered_map<Expr, int> depths;
    for (const Expr& node : nodesOf(rootsOf(draft.assignments), Folds::Enter)) {
        int depth = 0;
        for (const Expr& operand : node.operands())
            depth = std::max(depth, depths[operand]);
        if (termOf(node) == Term::Fold && partsOf(node).role != Fold::Role::Scores)
            passFor(passes, partsOf(node).axes, ++depth).folds.push_back(node);
        depths[node] = depth;
    }
    std::ranges::stable_sort(passes, {}, &DraftPass::depth);
    for (const Assignment& assignment : draft.assignments)
        passFor(passes, assignment.axes, 0).assignments.push_back(assignment);
    return passes;
}

Section::Kind kindOf(std::span<const DraftPass> passes) {
    if (passes[0].folds.empty()) {
        if (passes[0].assignments[0].combine)
            return Section::Kind::Scatter;
        const bool scans = !passes[0].axes.empty() && !termsIn(passes[0].roots(), Term::Scan).empty();
        return scans ? Section::Kind::Scan : Section::Kind::Elementwise;
    }
    switch (partsOf(passes[0].folds[0]).role) {
    case Fold::Role::Product: return Section::Kind::Product;
    case Fold::Role::Sort: return Section::Kind::Sort;
    case Fold::Role::Search: return Section::Kind::Search;
    case Fold::Role::AlongKeys:
    case Fold::Role::OfValues:
    case Fold::Role::Scores: return Section::Kind::Attention;
    case Fold::Role::Reduction: break;
    }
    return passes.size() == 2 && passes[1].axes.empty() ? Section::Kind::Reduction : Section::Kind::Rows;
}

std::vector<Expr> rootsOf(std::span<const Assignment> assignments) {
    std::vector<Expr> roots;
    for (const Assignment& assignment : assignments) {
        roots.insert(roots.end(), {assignment.value, assignment.condition});
        roots.insert(roots.end(), assignment.index.begin(), assignment.index.end());
    }
    return roots;
}

void rewriteAll(std::vector<Assignment>& assignments, Rewriter& rewrite) {
    for (Assignment& assignment : assignments) {
        assignment.value = rewrite(assignment.value);
        assignment.condition = rewrite(assignment.condition);
        for (Expr& position : assignment.index)
            position = rewrite(position);
    }
}

std::vector<Expr> deviceSizesOf(const Draft& draft) {
    std::vector<Expr> roots = rootsOf(draft.assignments);
    // An axis that no index uses still has a loop.
    std::vector<std::vector<Expr>> nests{axesIn(roots), draft.axes};
    for (const DraftPass& pass : passesOf(draft))
        nests.push_back(pass.axes);
    for (const std::vector<Expr>& axes : nests)
        for (const Expr& axis : axes)
            roots.push_back(extentOf(axis));
    std::vector<Expr> nodes = nodesOf(roots, Folds::Enter);
    std::erase_if(nodes, [](const Expr& e) { return !e.asVariable() || e.asVariable()->origin != Origin::DeviceSize; });
    return nodes;
}

Expr areShort(std::span<const DraftPass> passes, std::int64_t longestRow) {
    Expr all = boolean(true);
    for (const DraftPass& pass : passes) {
        Expr length = 1;
        for (const Expr& axis : pass.axes)
            length = length * plannedBound(extentOf(axis));
        if (!lessEqual(length, longestRow).isTrue())
            all = all & lessEqual(length.perItem() ? apply(Op::ItemMax, {length}) : length, longestRow);
    }
    return all;
}

} // namespace tileroll::sections
