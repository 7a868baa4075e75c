// Which way a nest's accesses run through memory, and how they are aligned.
#pragma once

#include <tileroll/unstable/loops.hpp>

namespace tileroll {

/// A load from, or store to, a tensor.
struct AccessPattern {
    OperationId operation;
    bool isStore;
    int elementBytes;
    /// In terms of the loops' variables.
    Expr offset;

    bool isContiguousAlong(const Expr& variable) const { return coefficientOf(offset, variable) == Expr(1); }
};

/// An axis of up to this many elements is too short for a vector of its own.
constexpr std::int64_t longestShortAxis = 8;

/// Whether it is a constant of that kind.
bool isShort(const Expr& length);

std::vector<AccessPattern> accessesIn(const KernelGraph& graph, OperationId within);

/// How far `access` typically moves for a step of `variable`; infinitely far if it ignores it.
double typicalStride(const AccessPattern& access, const Expr& variable);

/// Of those that `accept`s, the one that would touch the most bytes at typical sizes.
std::optional<AccessPattern> heaviest(const KernelGraph& graph, const std::vector<AccessPattern>& accesses,
                                      const std::function<bool(const AccessPattern&)>& accept);

/// A plan-time condition under which `offset` is always a multiple of `lanes`; false if there is none.
Expr isMultipleOf(const Expr& offset, int lanes);

/// The same for the address of `lanes` elements at `offset` in a tensor, and a boundary of `bytes`.
Expr isAligned(const KernelGraph& graph, StorageId storage, const Expr& offset, int bytes);

} // namespace tileroll
