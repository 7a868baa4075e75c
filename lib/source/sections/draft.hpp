// A section before its reads are named: see terms.hpp.
//
// Axes are numbered by their role and position, so two drafts that do the same hold the same expressions.
#pragma once

#include "sections/terms.hpp"

#include <set>

namespace tileroll::sections {

struct Assignment {
    int buffer;
    Index index;
    /// Not yet cast to the buffer's type.
    Expr value;
    /// Those that it loops over inside the section's.
    std::vector<Expr> axes{};
    /// A widened f8e5m2 is only ever moved, which keeps an infinity that a cast would saturate.
    bool keepsInfinity = false;
    /// Where it fails, nothing is written.
    Expr condition = boolean(true);
    std::optional<ReduceKind> combine{};
};

/// But for a scatter, each element of a buffer is assigned exactly once, by one point of one assignment of one draft.
struct Draft {
    bool perItem = false;
    std::vector<Expr> axes{};
    std::vector<Assignment> assignments{};
    /// What is fused into it that no other draft may compute again: sorts, which are costly, and float sums, products
    /// and scans, whose bits depend on the order of their terms.
    std::set<ir::ValueId> computedOnce{};
};

/// Folds or assignments that share a loop nest.
struct DraftPass {
    std::vector<Expr> axes{};
    /// For folds, 1 more than the deepest of those that they use.
    int depth = 0;
    std::vector<Expr> folds{};
    std::vector<Assignment> assignments{};

    /// All that the pass computes.
    std::vector<Expr> roots() const;
};

/// Those with folds first, each after those that it uses.
std::vector<DraftPass> passesOf(const Draft& draft);
Section::Kind kindOf(std::span<const DraftPass> passes);

std::vector<Expr> rootsOf(std::span<const Assignment> assignments);
void rewriteAll(std::vector<Assignment>& assignments, Rewriter& rewrite);
std::vector<Expr> deviceSizesOf(const Draft& draft);

/// Plan time: whether one workgroup can take each of the passes, for every item.
Expr areShort(std::span<const DraftPass> passes, std::int64_t longestRow);

} // namespace tileroll::sections
