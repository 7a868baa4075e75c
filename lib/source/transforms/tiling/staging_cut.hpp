#pragma once

#include "analysis/access_patterns.hpp"

namespace tileroll {

/// Where to cut a nest that loads along one direction and stores along another.
struct StagingCut {
    /// Stores that run along the loads' direction, and so can be done before the cut.
    std::vector<OperationId> earlyStores;
    /// The values that cross it. With none, there is nothing to transpose.
    std::vector<Expr> values;

    int bytesPerElement() const;
};

/// `loaded` and `stored` are the variables of the two directions' innermost loops, in the nest at `outermost`.
StagingCut findStagingCut(const KernelGraph& graph, OperationId outermost, const Expr& loaded, const Expr& stored);

/// The type in which a value crosses the cut.
DataType stagedType(const Expr& value);

/// Whether a store in the nest runs through `rows` of `length` as one piece of memory.
bool storesWholeRows(const KernelGraph& graph, OperationId outermost, const Expr& rows, const Expr& length);

} // namespace tileroll
