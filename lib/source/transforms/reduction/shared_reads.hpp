// Finds nests that load the same elements, and so the totals that FuseTotals can move into a tiled section.
#pragma once

#include <tileroll/unstable/loops.hpp>

namespace tileroll {

/// A load, in terms of its section's axes.
struct LoadedElement {
    Expr result;
    int buffer;
    Expr offset;
    Expr guard;
};

/// Those directly in the loop's body.
std::vector<LoadedElement> elementsLoadedIn(const KernelGraph& graph, OperationId loop);

/// Whether each of `ours`, renamed, is one of `theirs`. Adds their results to `renaming`.
bool pairLoads(const std::vector<LoadedElement>& ours, const std::vector<LoadedElement>& theirs,
               Substitution& renaming);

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
