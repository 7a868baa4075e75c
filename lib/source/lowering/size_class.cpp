#include "lowering/size_class.hpp"

#include "analysis/access_patterns.hpp"
#include "expression/node.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

namespace tileroll {
namespace {

constexpr std::int64_t longestInRange = 32;

/// By name, since a symbol's bounds differ from place to place.
const FixedSizes::value_type* entryFor(const Expr& e, const FixedSizes& sizes) {
    const Variable* symbol = e.asVariable();
    if (!symbol || symbol->origin != Origin::Size)
        return nullptr;
    const auto found = std::ranges::find(sizes, symbol->name, [](auto& size) { return size.first.asVariable()->name; });
    return found == sizes.end() ? nullptr : &*found;
}

} // namespace

std::optional<SizeRange> rangeOfSize(std::int64_t size) {
    if (size < 1 || size > longestInRange)
        return std::nullopt;
    const auto highest = std::int64_t(std::bit_ceil(std::uint64_t(size)));
    return size <= longestShortAxis ? SizeRange{size, size} : SizeRange{highest / 2 + 1, highest};
}

FixedSizes coarsened(FixedSizes sizes) {
    for (auto& [symbol, range] : sizes)
        if (constexpr SizeRange coarse{5, 16}; coarse.lowest <= range.lowest && range.highest <= coarse.highest)
            range = coarse;
    return sizes;
}

std::optional<std::int64_t> sizeClassThreshold(const Schedule& schedule) {
    // With fewer, even a slow path takes no longer than a few calls do.
    constexpr std::int64_t usual = 1 << 16;
    // Tiles and directives were chosen for the general path's loops.
    if (schedule.sizeClasses < 0 || !schedule.tile.empty() || !schedule.loops.empty())
        return std::nullopt;
    return schedule.sizeClasses > 0 ? schedule.sizeClasses : usual;
}

Expr isLargeIn(const Section& section, const Schedule& schedule) {
    const auto threshold = sizeClassThreshold(schedule);
    const bool hasClasses = section.kind == Section::Kind::Elementwise || section.kind == Section::Kind::Reduction ||
                            section.kind == Section::Kind::Rows || multiplies(section);
    if (!threshold || !hasClasses)
        return boolean(false);
    const auto pointsOf = [](const std::vector<Expr>& axes) {
        Expr points = 1;
        for (const Expr& axis : axes)
            points = points * atLargestSizes(extentOf(axis));
        return points;
    };
    Expr longestPass = 0;
    for (const Pass& pass : section.passes)
        longestPass = max(longestPass, pointsOf(pass.axes));
    return lessEqual(*threshold, pointsOf(section.axes) * longestPass);
}

Expr fixedValueOf(const Expr& e, const FixedSizes& sizes) {
    if (isItemReduction(e.op()))
        return e;
    const auto* entry = entryFor(e, sizes);
    if (!entry)
        return {};
    Variable bounded = *entry->first.asVariable();
    bounded.lowest = entry->second.lowest;
    bounded.highest = entry->second.highest;
    return bounded.lowest == bounded.highest ? bounded.lowest : variable(bounded);
}

FixedSizes sizesThatShorten(std::span<const Expr> runs, const FixedSizes& sizes) {
    Rewriter fixed([&](const Expr& e, Rewriter&) { return fixedValueOf(e, sizes); });
    FixedSizes found;
    for (const Expr& run : runs)
        if (rangeOfSize(rangeOf(fixed(run)).highest.value_or(0)))
            walk(run, [&](const Expr& e) {
                if (const auto* entry = entryFor(e, sizes))
                    found.insert(*entry);
                // A class knows nothing of the sizes of the other items.
                return !isItemReduction(e.op());
            });
    return found;
}

std::string describe(const FixedSizes& sizes) {
    std::string text;
    for (const auto& [symbol, range] : sizes)
        text += fmt::format("{}{} = {}{}", text.empty() ? "" : ", ", symbol.asVariable()->name, range.lowest,
                            range.highest > range.lowest ? fmt::format(" to {}", range.highest) : "");
    return text;
}

} // namespace tileroll
