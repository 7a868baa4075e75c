// Small builders for transforms that keep changing values in registers.
#pragma once

#include <tileroll/unstable/loops.hpp>

namespace tileroll {

/// A body under construction.
class Block {
public:
    explicit Block(KernelGraph& graph) : graph_(graph) {}

    OperationId add(OperationId operation) { return operations_.emplace_back(operation); }
    OperationId add(Operation operation, const Block& body) {
        return add(graph_.control.add(std::move(operation), body.operations_));
    }
    OperationId add(Operation operation) { return add(graph_.control.add(std::move(operation))); }

    StorageId declare(Storage storage);
    /// One register that starts as `initial`.
    StorageId declare(std::string name, const Expr& initial, bool uniform = false);
    Expr load(StorageId storage, const Expr& offset = 0);
    op::Store& store(StorageId storage, const Expr& value, const Expr& offset = 0);

    const std::vector<OperationId>& operations() const { return operations_; }

private:
    KernelGraph& graph_;
    std::vector<OperationId> operations_;
};

/// The loops around a Fold that feed it, outermost first.
std::vector<OperationId> reducingLoops(const KernelGraph& graph, OperationId reduce);

/// Adds 1 to `counters[index]` once for the whole workgroup, and gives every work-item what it held.
Expr takeTicket(KernelGraph& graph, Block& block, StorageId counters, const Expr& index);

/// True in one work-item of the workgroup.
Expr isFirstWorkitem(const KernelGraph& graph);

/// Adds a loop whose body `fill` builds from its variable. A vectorised loop of one lane is unrolled instead.
op::ForLoop& repeat(KernelGraph& graph, Block& block, std::string name, const Expr& extent, op::ForLoop::Kind kind,
                    const std::function<void(Block&, const Expr&)>& fill);

using Fill = std::function<void(Block&, const Expr&)>;
/// Adds a serial loop from 0 to before `end`, which is at most `most`. `fill` gets the start of each step.
op::ForLoop& inSteps(KernelGraph& graph, Block& block, std::string name, const Expr& end, const Expr& most, int step,
                     const Fill& fill);

/// Adds what `fill` builds, to run where the condition holds.
void when(KernelGraph& graph, Block& block, const Expr& condition, const std::function<void(Block&)>& fill);

// Vectors that may have one lane, and then are scalars.
Expr loadLanes(KernelGraph& graph, Block& block, StorageId storage, const Expr& offset, int lanes);
Expr packLanes(std::vector<Expr> lanes);
Expr laneOf(const Expr& vector, int lane);

inline Expr inEveryLane(const Expr& scalar, int lanes) {
    return lanes == 1 ? scalar : broadcast(scalar, lanes);
}

/// A position along an axis, whose guard fails past the axis's end, or from an earlier `end` on.
DimensionId positionAlong(KernelGraph& graph, DimensionId axis, const Expr& index, const Expr& end = {});

} // namespace tileroll
