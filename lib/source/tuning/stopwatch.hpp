#pragma once

#include "runtime/backend.hpp"

namespace tileroll {

/// Times work on one backend, which must outlive it.
class Stopwatch {
public:
    explicit Stopwatch(const Backend& backend) : backend_(&backend) {}

    /// A function that measures the seconds of one call of `enqueue`, and needs this object. It repeats the call for a
    /// few milliseconds, after one that brings back into the caches what other work pushed out.
    std::function<double()> timerFor(std::function<void()> enqueue);

    /// Whether, on the CPU, other work took a fifth of the time measured so far.
    bool wasBusy() const;

private:
    const Backend* backend_;
    double elapsed_ = 0;
    /// The part of `elapsed_` for which this thread had a core.
    double running_ = 0;
};

} // namespace tileroll
