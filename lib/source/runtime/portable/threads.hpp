// How the CPU's threads share a launch.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

namespace tileroll::portable {

/// Below this many bytes, waking threads takes longer than the work.
constexpr std::int64_t leastParallelWork = 100'000;

/// Each thread takes its own range of the workgroups, as it would in one of PyTorch's loops, so its caches may still
/// hold the data. A thread that finishes early helps with the ranges that follow.
class Workgroups {
public:
    explicit Workgroups(std::int64_t count) : count_(count) {}

    template <class Function>
    void runShare(std::int64_t thread, std::int64_t threads, Function run) {
        if (count_ <= threads) {
            if (thread < count_)
                run(thread);
            return;
        }
        // The first workgroups of a range are kept for its own threads, one each.
        const std::int64_t each = (threads + mostRanges - 1) / mostRanges, ranges = (threads + each - 1) / each;
        const auto startOf = [&](std::int64_t range) { return count_ * std::min(range * each, threads) / threads; };
        run(startOf(thread / each) + thread % each);
        for (std::int64_t step = 0; step < ranges; ++step) {
            const std::int64_t range = (thread / each + step) % ranges;
            const std::int64_t first = startOf(range) + std::min(each, threads - range * each);
            const std::int64_t size = startOf(range + 1) - first;
            std::atomic<std::int64_t>& taken = taken_[static_cast<std::size_t>(range)];
            for (std::int64_t next = 0; taken < size && (next = taken++) < size;)
                run(first + next);
        }
    }

private:
    static constexpr std::int64_t mostRanges = 64;

    std::int64_t count_;
    std::array<std::atomic<std::int64_t>, mostRanges> taken_{};
};

} // namespace tileroll::portable
