// A long reduction is cut into chunks, each a tile. Every tile stores its partial result and takes a ticket from a
// counter; whichever takes the last one folds all the partial results, in their order, and runs the epilogue. So no
// workgroup waits, one launch is enough, and the bits do not depend on who came last.
#pragma once

#include <tileroll/unstable/loops.hpp>

namespace tileroll {

struct ChunkedReduction {
    /// The outermost loop that reduces. The rest of its parent's body is the epilogue.
    OperationId loop;
    /// The tile numbers that count chunks.
    std::vector<DimensionId> chunkNumbers;
    /// The row, or the vector of rows, and the lane in that vector.
    DimensionId row;
    std::optional<DimensionId> lane{};
    /// What has a counter of its own: a tile's rows on a GPU, each row on the CPU.
    DimensionId group;
    /// On a GPU, the work-item's position among those that share its row.
    std::optional<DimensionId> position{};
};

void combinePartialResults(KernelGraph& graph, const Path& path, const ChunkedReduction& reduction);

} // namespace tileroll
