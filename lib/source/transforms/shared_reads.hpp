// Finds the totals that FuseTotals can move: those of just the elements that a tiled section loads.
#pragma once

#include <tileroll/unstable/loops.hpp>

namespace tileroll {

struct Fusion {
    /// The first paths of the section that reduces, and of the one that will.
    std::size_t guest;
    std::size_t host;
    /// The guest's loops that reduce, and the host's loops around the loads that take the place of theirs.
    std::vector<OperationId> pass;
    std::vector<OperationId> nest{};
    /// From the guest's axes and loaded values to the host's.
    Substitution renaming{};
    std::vector<DimensionId> axes{};
};

/// No section is in two of them.
std::vector<Fusion> findFusions(const KernelGraph& graph);

} // namespace tileroll
