// A forked child has only the thread that forked. A lock that another thread held, or a static that it was
// initialising, would stop the child for ever. So the generator runs under a ForkGuard, and `fork` waits for it.
#pragma once

namespace tileroll {

/// While any thread has one, `fork` waits. They nest, and do not exclude each other. The holder must not fork, nor wait
/// for a thread that might.
class ForkGuard {
public:
    ForkGuard();
    ForkGuard(const ForkGuard&) = delete;
    ForkGuard& operator=(const ForkGuard&) = delete;
    ~ForkGuard();

    /// Lifts this thread's guards, if it has any, while it only waits.
    class Lifted {
    public:
        Lifted();
        Lifted(const Lifted&) = delete;
        Lifted& operator=(const Lifted&) = delete;
        ~Lifted();
    };
};

} // namespace tileroll
