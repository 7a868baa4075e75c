#include "sections/merge.hpp"

#include <algorithm>
#include <set>
#include <unordered_set>

namespace tileroll::sections {
namespace {

using Kind = Section::Kind;

/// Stores that share nothing are merged only to save code, and only up to so many.
constexpr std::size_t mostStrangers = 8;

/// The elements that a draft reads or writes, all as loads of one type.
std::vector<Expr> elementsOf(const Draft& draft) {
    std::vector<Expr> elements;
    for (const Expr& read : termsIn(rootsOf(draft.assignments), Term::Load))
        elements.push_back(load(sourceOf(read), DataType::U8, indexOf(read)));
    for (const Assignment& assignment : draft.assignments)
        elements.push_back(load(assignment.buffer, DataType::U8, assignment.index));
    return elements;
}

/// A draft, with what merging asks about it again and again.
struct Candidate {
    Draft draft;
    std::vector<DraftPass> passes = passesOf(draft);
    Kind kind = kindOf(passes);
    std::vector<Expr> loads = elementsOf(draft);
};

/// Where an axis appears in a load: its coefficient in each position.
Index roleIn(const Expr& load, const Expr& axis) {
    Index role;
    for (const Expr& position : indexOf(load))
        role.push_back(coefficientOf(position, axis));
    return role;
}

/// Takes from `free` the axes that together move `other` as `axis` moves `load`, and returns `axis` in their terms.
Expr takeDigits(const Expr& load, const Expr& axis, const Expr& other, std::vector<Expr>& free) {
    const Index role = roleIn(load, axis);
    Expr value = 0;
    for (Expr step = 1; step != extentOf(axis);) {
        Index wanted = role;
        for (Expr& coefficient : wanted)
            coefficient = coefficient ? coefficient * step : coefficient;
        const auto isLast = [&](const Expr& digit) {
            return step * extentOf(digit) == extentOf(axis) && roleIn(other, digit) == wanted;
        };
        const auto isNext = [&](const Expr& digit) {
            return exactQuotient(extentOf(axis), step * extentOf(digit)) && roleIn(other, digit) == wanted;
        };
        auto digit = std::ranges::find_if(free, isLast);
        if (digit == free.end())
            digit = std::ranges::find_if(free, isNext);
        if (digit == free.end())
            return {};
        value = value + step * *digit;
        step = step * extentOf(*digit);
        free.erase(digit);
    }
    return value;
}

/// The axes `from` in terms of all of `to`, which may be finer, such that `load` moves as `other` does.
std::optional<Substitution> pairAxes(const Expr& load, const std::vector<Expr>& from, const Expr& other,
                                     std::vector<Expr> to) {
    Substitution pairs;
    for (const Expr& axis : from)
        if (!(pairs[axis] = takeDigits(load, axis, other, to)))
            return {};
    return to.empty() ? std::optional(pairs) : std::nullopt;
}

/// A pairing of the guest's axes with `axes` under which the two touch an element in common.
std::optional<Substitution> pairByLoads(const Candidate& host, const std::vector<Expr>& axes, const Candidate& guest) {
    const std::unordered_set<Expr> hostLoads(host.loads.begin(), host.loads.end());
    std::set<int> tried;
    for (const Expr& load : guest.loads) {
        if ((!axes.empty() && axesIn(load.operands()).empty()) || !tried.insert(sourceOf(load)).second)
            continue;
        for (const Expr& other : host.loads) {
            if (sourceOf(other) != sourceOf(load))
                continue;
            const auto pairs = pairAxes(load, guest.draft.axes, other, axes);
            if (pairs && hostLoads.contains(substitute(load, *pairs)))
                return pairs;
        }
    }
    return {};
}

std::optional<Draft> joined(const Candidate& host, const Candidate& guest, const std::vector<Expr>& passAxes) {
    std::vector<Expr> axes = host.draft.axes;
    axes.insert(axes.end(), passAxes.begin(), passAxes.end());
    if (product(extentsOf(axes)) != product(extentsOf(guest.draft.axes)))
        return {};
    std::optional<Substitution> pairs = pairByLoads(host, axes, guest);
    if (!pairs && host.kind == Kind::Elementwise && host.draft.axes == guest.draft.axes &&
        host.draft.assignments.size() < mostStrangers)
        pairs.emplace();
    if (!pairs)
        return {};

    std::vector<Assignment> assignments = guest.draft.assignments;
    Rewriter rename(std::move(*pairs));
    rewriteAll(assignments, rename);
    Draft merged = host.draft;
    merged.computedOnce.insert(guest.draft.computedOnce.begin(), guest.draft.computedOnce.end());
    for (Assignment& assignment : assignments) {
        if (guest.kind == Kind::Elementwise)
            assignment.axes = passAxes;
        merged.assignments.push_back(std::move(assignment));
    }
    return merged;
}

bool keepsItsLoops(Kind kind) {
    return kind == Kind::Scan || kind == Kind::Sort || kind == Kind::Search || kind == Kind::Scatter;
}

/// Scans that share a read, and the results of one sort, join where their loops are the same as they stand.
std::optional<Draft> joinedAsTheyAre(const Candidate& host, const Candidate& guest) {
    const auto sharesRead = [&](const Expr& load) { return contains(host.loads, load); };
    const bool shareWork = host.kind == Kind::Scan
                               ? std::ranges::any_of(guest.loads, sharesRead)
                               : host.kind != Kind::Scatter && host.passes[0].folds == guest.passes[0].folds;
    if (host.kind != guest.kind || !shareWork || host.draft.perItem != guest.draft.perItem ||
        host.draft.axes != guest.draft.axes || host.passes.back().axes != guest.passes.back().axes)
        return {};
    Draft draft = host.draft;
    draft.computedOnce.insert(guest.draft.computedOnce.begin(), guest.draft.computedOnce.end());
    draft.assignments.insert(draft.assignments.end(), guest.draft.assignments.begin(), guest.draft.assignments.end());
    return draft;
}

/// The scores, exponents and second products that a pass along the keys computes.
std::set<Expr> costlyPartsOf(const Draft& draft) {
    std::set<Expr> costly;
    for (const Expr& fold : termsIn(rootsOf(draft.assignments), Term::Fold)) {
        const Fold parts = partsOf(fold);
        if (parts.isProduct())
            costly.insert(fold);
        if (parts.exponent)
            costly.insert(parts.exponent);
    }
    return costly;
}

/// The axes along which only the values of attention vary.
std::vector<Expr> columnsOf(const Candidate& attention) {
    std::vector<Expr> weights;
    for (const Expr& fold : attention.passes[0].folds) {
        const Fold parts = partsOf(fold);
        weights.insert(weights.end(),
                       {parts.isProduct() ? parts.first : parts.second, parts.exponent ? parts.exponent : 0});
    }
    std::vector<Expr> columns = attention.draft.axes;
    std::erase_if(columns, [used = axesIn(weights)](const Expr& axis) { return contains(used, axis); });
    return columns;
}

/// A guest with a result for each row, such as logsumexp, is written with the host's first column.
std::optional<Draft> joinedAttention(const Candidate& host, const Candidate& guest) {
    if (host.kind != guest.kind || host.draft.perItem != guest.draft.perItem ||
        host.passes[0].axes != guest.passes[0].axes)
        return {};
    const std::vector<Expr> columns = columnsOf(guest).empty() ? columnsOf(host) : std::vector<Expr>();
    Candidate rows = host;
    std::erase_if(rows.draft.axes, [&](const Expr& axis) { return contains(columns, axis); });
    std::optional<Draft> draft = joined(rows, guest, {});
    if (!draft || costlyPartsOf(*draft) != costlyPartsOf(host.draft))
        return {};
    draft->axes = host.draft.axes;
    for (const Expr& column : columns) {
        // There must be a first column even where the values have none.
        const Expr count = extentOf(column), widened = axisOver(max(count, 1), column.asVariable()->id);
        Rewriter widen(Substitution{{column, widened}});
        rewriteAll(draft->assignments, widen);
        std::ranges::replace(draft->axes, column, widened);
        for (std::size_t k = 0; Assignment & assignment : draft->assignments)
            assignment.condition =
                assignment.condition & less(widened, k++ < host.draft.assignments.size() ? count : 1);
    }
    return draft;
}

std::optional<Draft> merged(const Candidate& host, const Candidate& guest) {
    if (host.kind == Kind::Attention || guest.kind == Kind::Attention)
        return joinedAttention(host, guest);
    if (keepsItsLoops(host.kind) || keepsItsLoops(guest.kind))
        return joinedAsTheyAre(host, guest);

    if (host.draft.perItem != guest.draft.perItem || (host.kind == Kind::Product) != (guest.kind == Kind::Product))
        return {};
    if (guest.kind == Kind::Elementwise) {
        for (const DraftPass& pass : host.passes)
            if (pass.folds.empty())
                if (auto draft = joined(host, guest, pass.axes))
                    return draft;
        return {};
    }
    std::optional<Draft> draft = joined(host, guest, {});
    if (!draft || guest.kind == Kind::Rows)
        return draft;
    // The guest's one pass of folds must be one that the host has.
    const std::vector<DraftPass> passes = passesOf(*draft);
    const auto hasFolds = [](const DraftPass& pass) { return !pass.folds.empty(); };
    if (std::ranges::count_if(passes, hasFolds) != std::ranges::count_if(host.passes, hasFolds) ||
        (host.kind == Kind::Product && passes[0].folds.size() != 1))
        return {};
    return draft;
}

/// A draft can only join one of its own rank or a lower one.
int rankOf(const Candidate& candidate) {
    if (candidate.kind == Kind::Rows)
        return 0;
    return candidate.kind == Kind::Elementwise ? 2 : 1;
}

bool joinAny(std::vector<Candidate>& hosts, const Candidate& guest) {
    for (Candidate& host : hosts) {
        std::optional<Draft> draft = merged(host, guest);
        if (!draft && host.kind == guest.kind && host.draft.axes.size() < guest.draft.axes.size())
            draft = merged(guest, host);
        if (draft) {
            host = {std::move(*draft)};
            return true;
        }
    }
    return false;
}

} // namespace

std::vector<Draft> mergeDrafts(std::vector<Draft> drafts) {
    if (drafts.size() < 2)
        return drafts;
    std::vector<Candidate> guests;
    for (Draft& draft : drafts)
        guests.push_back({std::move(draft)});
    std::ranges::stable_sort(guests, {}, rankOf);
    std::vector<Candidate> hosts;
    for (Candidate& guest : guests)
        if (!joinAny(hosts, guest))
            hosts.push_back(std::move(guest));
    drafts.clear();
    for (Candidate& host : hosts)
        drafts.push_back(std::move(host.draft));
    return drafts;
}

} // namespace tileroll::sections
