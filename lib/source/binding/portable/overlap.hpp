// Whether tensors share memory. Exported launchers hold a copy of this file, so it needs nothing but the standard
// library.
//
// Sorting by address settles it for tensors that lie apart. Views that interleave, such as the columns of a matrix,
// are folded: addresses are taken modulo the stride of the rows, where the columns lie apart again. What is still
// entangled is decided pair by pair, by a bounded search for a common byte. No overlap is ever missed; a search that
// runs out reports one.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <numeric>
#include <optional>
#include <set>
#include <utility>
#include <vector>

namespace tileroll::portable {

/// The bytes of a tensor that is not empty: begin + the sum of a multiple of each stride, up to its `last`.
struct Footprint {
    struct Run {
        std::int64_t stride;
        std::int64_t last;
    };

    std::int64_t begin = 0;
    /// Smallest stride first. The bytes of an element are a run of stride 1.
    std::vector<Run> runs;

    Footprint(std::int64_t address, int elementBytes, const std::int64_t* sizes, const std::int64_t* strides, int rank)
        : begin(address), runs{{1, elementBytes - 1}} {
        for (int axis = 0; axis < rank; ++axis)
            if (sizes[axis] > 1) {
                const std::int64_t stride = strides[axis] * elementBytes;
                begin += std::min<std::int64_t>(stride, 0) * (sizes[axis] - 1);
                runs.push_back({stride < 0 ? -stride : stride, sizes[axis] - 1});
            }
        sortRuns(runs);
    }

    static void sortRuns(std::vector<Run>& runs) {
        std::sort(runs.begin(), runs.end(), [](Run a, Run b) { return a.stride < b.stride; });
    }

    /// From its first byte to its last, using only the strides that are no multiple of `period`.
    std::int64_t reach(std::int64_t period = 0) const {
        std::int64_t sum = 0;
        for (const Run& run : runs)
            sum += period && run.stride % period == 0 ? 0 : run.stride * run.last;
        return sum;
    }

    bool mayOverlapItself() const {
        std::int64_t inner = 0;
        for (const Run& run : runs) {
            if (run.last > 0 && run.stride <= inner)
                return true;
            inner += run.stride * run.last;
        }
        return false;
    }

    bool mayOverlap(const Footprint& other) const {
        // Counting the other's bytes back from its last one makes all the unknowns add up.
        std::vector<Run> all = runs, merged;
        all.insert(all.end(), other.runs.begin(), other.runs.end());
        sortRuns(all);
        for (const Run& run : all) {
            if (!merged.empty() && merged.back().stride == run.stride)
                merged.back().last += run.last;
            else if (run.stride > 0)
                merged.push_back(run);
        }
        int steps = 4096;
        return mayReach(merged, merged.size(), other.begin + other.reach() - begin, steps);
    }

private:
    static bool mayReach(const std::vector<Run>& runs, std::size_t count, std::int64_t goal, int& steps) {
        if (count == 0 || goal < 0)
            return goal == 0;
        const Run& outer = runs[count - 1];
        std::int64_t inner = 0, grain = outer.stride;
        for (std::size_t i = 1; i + 1 < count; ++i)
            grain = std::gcd(grain, runs[i].stride);
        for (std::size_t i = 0; i + 1 < count; ++i)
            inner += runs[i].stride * runs[i].last;
        if (count > 1 && goal % grain > runs[0].stride * runs[0].last)
            return false;
        for (std::int64_t times = std::min(outer.last, goal / outer.stride);
             times >= 0 && goal - times * outer.stride <= inner; --times)
            if (--steps < 0 || mayReach(runs, count - 1, goal - times * outer.stride, steps))
                return true;
        return false;
    }
};

/// From a tensor's first byte to one past its last.
struct Span {
    std::int64_t begin;
    std::int64_t end;
    std::uint32_t item;
    std::uint32_t buffer : 31;
    std::uint32_t written : 1;
};

class OverlapFinder {
public:
    using Pair = std::optional<std::pair<Span, Span>>;

    explicit OverlapFinder(std::function<Footprint(const Span&)> footprintOf) : footprintOf_(std::move(footprintOf)) {}

    /// Two tensors that may share a byte, of which the first is written. `lastPeriod` is what folded `spans`.
    Pair find(std::vector<Span>& spans, std::int64_t lastPeriod = INT64_MAX) const {
        sortByBegin(spans);
        for (std::size_t first = 0, next = 0; first < spans.size(); first = next) {
            next = endOfCluster(spans, first);
            const auto isWritten = [](const Span& span) { return span.written; };
            if (next - first > 1 && std::any_of(spans.data() + first, spans.data() + next, isWritten))
                if (Pair pair = untangle({spans.data() + first, spans.data() + next}, lastPeriod))
                    return pair;
        }
        return std::nullopt;
    }

private:
    /// The first of the sorted spans after `first` that begins where all before it have ended.
    static std::size_t endOfCluster(const std::vector<Span>& spans, std::size_t first) {
        std::size_t next = first + 1;
        for (std::int64_t end = spans[first].end; next < spans.size() && spans[next].begin < end; ++next)
            end = std::max(end, spans[next].end);
        return next;
    }

    /// A radix sort, since a comparison sort would cost more than all the rest of planning.
    static void sortByBegin(std::vector<Span>& spans) {
        const auto before = [](const Span& a, const Span& b) { return a.begin < b.begin; };
        if (std::is_sorted(spans.begin(), spans.end(), before))
            return;
        if (spans.size() < 256)
            return std::sort(spans.begin(), spans.end(), before);
        const std::int64_t lowest = std::min_element(spans.begin(), spans.end(), before)->begin;
        const auto keyOf = [&](const Span& span) { return static_cast<std::uint64_t>(span.begin - lowest); };
        std::uint64_t bits = 0;
        for (const Span& span : spans)
            bits |= keyOf(span);
        constexpr int digitBits = 11;
        constexpr std::uint64_t mask = (1 << digitBits) - 1;
        std::vector<Span> sorted(spans.size());
        for (int shift = 0; shift < 64 && bits >> shift; shift += bits >> shift & 1 ? digitBits : 1) {
            if (!(bits >> shift & 1))
                continue;
            std::uint32_t starts[mask + 2] = {};
            for (const Span& span : spans)
                ++starts[(keyOf(span) >> shift & mask) + 1];
            std::partial_sum(starts, starts + mask + 1, starts);
            for (const Span& span : spans)
                sorted[starts[keyOf(span) >> shift & mask]++] = span;
            spans.swap(sorted);
        }
    }

    Pair untangle(const std::vector<Span>& cluster, std::int64_t lastPeriod) const {
        std::vector<Footprint> footprints;
        for (const Span& span : cluster)
            footprints.push_back(footprintOf_(span));
        if (cluster.size() > 8)
            for (const std::int64_t period : periodsOf(footprints, lastPeriod)) {
                std::vector<Span> folded = fold(cluster, footprints, period);
                sortByBegin(folded);
                // A fold that parts nothing is dropped, since the spans that it cut in two would double at every step.
                if (endOfCluster(folded, 0) < folded.size())
                    return find(folded, period);
            }
        return comparePairs(cluster, footprints);
    }

    /// Largest first, and each a divisor of all larger strides: a tensor with any other would fill the period.
    static std::vector<std::int64_t> periodsOf(const std::vector<Footprint>& footprints, std::int64_t limit) {
        std::set<std::int64_t, std::greater<>> strides;
        for (const Footprint& footprint : footprints)
            for (const Footprint::Run& run : footprint.runs)
                strides.insert(run.stride);
        std::vector<std::int64_t> periods;
        std::int64_t common = 0;
        for (const std::int64_t stride : strides) {
            common = std::gcd(common, stride);
            if (common > 1 && common < (periods.empty() ? limit : periods.back()))
                periods.push_back(common);
        }
        return periods;
    }

    /// The spans modulo `period`. One that passes its end goes on at 0.
    static std::vector<Span> fold(const std::vector<Span>& cluster, const std::vector<Footprint>& footprints,
                                  std::int64_t period) {
        std::vector<Span> folded;
        for (std::size_t i = 0; i < cluster.size(); ++i) {
            Span span = cluster[i];
            span.begin = (footprints[i].begin % period + period) % period;
            span.end = span.begin + std::min(footprints[i].reach(period) + 1, period);
            folded.push_back(span);
            if (span.end > period)
                folded.push_back({0, span.end - period, span.item, span.buffer, span.written});
        }
        return folded;
    }

    static Pair comparePairs(const std::vector<Span>& cluster, const std::vector<Footprint>& footprints) {
        std::vector<std::size_t> order(cluster.size());
        std::iota(order.begin(), order.end(), std::size_t{0});
        std::sort(order.begin(), order.end(),
                  [&](std::size_t a, std::size_t b) { return footprints[a].begin < footprints[b].begin; });
        // Those that are read and those that are written, until the sweep has passed their last byte.
        std::vector<std::size_t> open[2];
        for (const std::size_t i : order) {
            const Span& span = cluster[i];
            const auto passed = [&](std::size_t j) {
                return footprints[j].begin + footprints[j].reach() < footprints[i].begin;
            };
            for (int written = span.written ? 0 : 1; written < 2; ++written) {
                std::vector<std::size_t>& others = open[written];
                others.erase(std::remove_if(others.begin(), others.end(), passed), others.end());
                for (const std::size_t j : others)
                    if ((cluster[j].buffer != span.buffer || cluster[j].item != span.item) &&
                        footprints[j].mayOverlap(footprints[i]))
                        return span.written ? std::pair(span, cluster[j]) : std::pair(cluster[j], span);
            }
            open[span.written].push_back(i);
        }
        return std::nullopt;
    }

    std::function<Footprint(const Span&)> footprintOf_;
};

} // namespace tileroll::portable
