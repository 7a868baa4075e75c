// How the CPU's threads share a launch.
#pragma once

#include <atomic>
#include <cstdint>

namespace tileroll::portable {

/// Below this many bytes, waking threads takes longer than the work.
constexpr std::int64_t leastParallelWork = 100'000;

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
