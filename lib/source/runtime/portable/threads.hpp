// How the CPU's threads share a launch.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

namespace tileroll::portable {

/// Below this many bytes, waking threads takes longer than the work.
constexpr std::int64_t leastParallelWork = 100'000;

/// Up to `most` for each thread, while each moves enough bytes to pay for a start with a cold prefetcher.
inline std::int64_t workgroupsForThreads(std::int64_t threads, std::int64_t most, std::int64_t work) {
    constexpr std::int64_t leastBytes = 4 << 20;
    return threads == 1 ? 1 : threads * std::clamp<std::int64_t>(work / leastBytes / threads, 1, most);
}

/// A thread starts on the workgroup of its own number, whose data its cache may still hold from the last launch, and
/// goes on to whichever is next.
class Workgroups {
public:
    explicit Workgroups(std::int64_t count) : count_(count) {}

    template <class Function>
    void runShare(std::int64_t thread, std::int64_t threads, Function run) {
        for (std::int64_t next = thread; next < count_; next = threads + (count_ > threads ? finished_++ : 0))
            run(next);
    }

private:
    std::int64_t count_;
    std::atomic<std::int64_t> finished_ = 0;
};

} // namespace tileroll::portable
