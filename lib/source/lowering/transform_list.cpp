#include "lowering/lower.hpp"

#include "transforms/attention.hpp"
#include "transforms/canonical.hpp"
#include "transforms/distribute.hpp"
#include "transforms/finalise.hpp"
#include "transforms/finalise/check_budget.hpp"
#include "transforms/memory.hpp"
#include "transforms/memory/stream_stores.hpp"
#include "transforms/order.hpp"
#include "transforms/product.hpp"
#include "transforms/reduction.hpp"
#include "transforms/tiling.hpp"
#include "transforms/tiling/name_loops.hpp"
#include "transforms/vector.hpp"

namespace tileroll {

std::vector<std::shared_ptr<Transform>> standardTransforms() {
    return {
        // Put the iteration space in the order of memory.
        makeFuseMultiplyAdds(),
        makeNarrowToSlices(),
        makeOrderLoops(),
        makeMergeAxes(),
        // Tile.
        makeTileScans(),
        makeTileSorts(),
        makeTileScatters(),
        makeTileAttention(),
        makeTileProducts(),
        makeTileTranspositions(),
        makeTileElements(),
        makeDropRedundantPaths(),
        makeStageThroughShared(),
        makeFuseTotals(),
        makeSeparateShortRows(),
        makeKeepRowValues(),
        makeTileReductions(),
        // The schedule's loop directives follow this one.
        makeNameLoops(),
        // Give the tiles to workgroups.
        makeSwizzleTileNumbers(),
        makeStreamK(),
        makeReverseTiles(),
        makeLoopOverTileNumbers(),
        makeRenumberWorkgroups(),
        makeConnectWorkgroups(),
        // Give each tile's elements to work-items and lanes.
        makePrefetchFactors(),
        makeBoundProductChains(),
        makeExpandDots(),
        makeMapToWorkitems(),
        makeCombineAcrossWorkitems(),
        makeFoldInTwoPasses(),
        makeExpandReductions(),
        // From here on, operations hold their indices.
        makeResolveIndices(),
        makeTrimLoops(),
        makeHoistLoads(),
        makeAlignStores(),
        makeSplitFullFromEdge(),
        makeVectorise(),
        makeStreamStores(),
        makeUnroll(),
        makeReuseLoads(),
        makeForwardRegisters(),
        makeMergeAccesses(),
        makeShuffleLanes(),
        makeLookUpNibbles(),
        makeDealLanes(),
        makePrefetchAhead(),
        // Divide the arithmetic between the plan and the kernel.
        makeReplaceDivisions(),
        makeChoosePaths(),
        makeRemoveDeadCode(),
        makeCopyAsynchronously(),
        makeRereadWorkitem(),
        makeBindParameters(),
        makeOutlineFunctions(),
        makeShareSubexpressions(),
        makeAllocateShared(),
        makeCheckBudget(),
    };
}

} // namespace tileroll
