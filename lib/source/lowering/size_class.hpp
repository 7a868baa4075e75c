// A path that serves every size lays its vectors along an axis that it hopes is long. Where that axis is short, only
// code that knows so is fast: an axis of 1 vanishes, one of up to 8 is unrolled, and one of up to 32 needs no loop. A
// size class is a section lowered again with that knowledge of just the sizes that matter.
#pragma once

#include "sections/section.hpp"

#include <map>

namespace tileroll {

/// Of one section in one binary. Further items take the general paths.
constexpr std::ptrdiff_t mostSizeClasses = 16;

/// Each of 1 to 8, then 9 to 16, and 17 to 32.
struct SizeRange {
    std::int64_t lowest;
    std::int64_t highest;
    auto operator<=>(const SizeRange&) const = default;
};

/// Nothing for a size that is in none.
std::optional<SizeRange> rangeOfSize(std::int64_t size);

/// By size symbol.
using FixedSizes = std::map<Expr, SizeRange>;

/// For products, which take long to compile and change their method at few sizes: 5 to 16 are one class.
FixedSizes coarsened(FixedSizes sizes);

/// The fewest elements for which an item compiles a size class; nothing if none ever does.
std::optional<std::int64_t> sizeClassThreshold(const Schedule& schedule);

/// Plan time: whether an item is large enough for a size class of this section.
Expr isLargeIn(const Section& section, const Schedule& schedule);

/// The rule of a Rewriter that puts that knowledge in. It leaves totals over the items alone, since other items differ.
Expr fixedValueOf(const Expr& e, const FixedSizes& sizes);

/// Those of `sizes` that by themselves make one of the `runs` short.
FixedSizes sizesThatShorten(std::span<const Expr> runs, const FixedSizes& sizes);

/// "N = 3, K = 9 to 16"
std::string describe(const FixedSizes& sizes);

} // namespace tileroll
