// What a walk through a graph tells its user, and how the user steers it.
#pragma once

#include <tileroll/unstable/kernel_graph.hpp>

namespace tileroll::interpret {

/// One work-item's access to `lanes` neighbouring elements.
struct Touch {
    enum Kind : std::uint8_t { Load, Store, Prefetch, Atomic };

    Kind kind;
    std::string storage;
    Storage::Kind memory;
    std::size_t item;
    std::int64_t offset;
    int lanes;
    std::int64_t workgroup;
    int workitem;
    /// It had a guard or a range of lanes to check.
    bool guarded;
    bool streams;
};

class Watcher {
public:
    virtual ~Watcher() = default;

    /// Before an operation that some work-item has reached. False passes over it, and over its body.
    virtual bool admits(OperationId) { return true; }
    /// After it, whether it was admitted or not. True passes over the rest of the body that it is in.
    virtual bool endsBody(OperationId) { return false; }

    /// Some work-item starts an iteration of a loop, or takes a Conditional.
    virtual void entered(OperationId) {}
    virtual void touched(const Touch&) {}
    /// The kernel, as opposed to the host, computed the outermost operation of `e`.
    virtual void evaluated(const Expr& /*e*/) {}
    /// The kernel used a value that only the host knows, and that is no parameter yet.
    virtual void usedHostValue() {}
};

} // namespace tileroll::interpret
