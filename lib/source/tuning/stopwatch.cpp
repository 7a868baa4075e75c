#include "tuning/stopwatch.hpp"

#include <algorithm>
#include <ctime>

namespace tileroll {
namespace {

double threadSeconds() {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

} // namespace

std::function<double()> Stopwatch::timerFor(std::function<void()> enqueue) {
    constexpr double leastSeconds = 3e-3;
    enqueue();
    const int repeats = static_cast<int>(std::clamp(leastSeconds / backend_->time(enqueue), 1.0, 1000.0));
    return [this, enqueue = std::move(enqueue), repeats] {
        enqueue();
        const double runningBefore = threadSeconds();
        const double seconds = backend_->time([&] {
            for (int i = 0; i < repeats; ++i)
                enqueue();
        });
        running_ += threadSeconds() - runningBefore;
        elapsed_ += seconds;
        return seconds / repeats;
    };
}

bool Stopwatch::wasBusy() const {
    return backend_->target().kind == Target::Kind::Cpu && running_ < 0.8 * elapsed_;
}

} // namespace tileroll
