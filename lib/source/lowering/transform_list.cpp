#include "lowering/lower.hpp"

#include "transforms/align_stores.hpp"
#include "transforms/allocate_shared.hpp"
#include "transforms/bind_parameters.hpp"
#include "transforms/check_budget.hpp"
#include "transforms/choose_paths.hpp"
#include "transforms/combine_across_workitems.hpp"
#include "transforms/connect_workgroups.hpp"
#include "transforms/deal_lanes.hpp"
#include "transforms/drop_redundant_paths.hpp"
#include "transforms/expand_reductions.hpp"
#include "transforms/forward_registers.hpp"
#include "transforms/fuse_multiply_adds.hpp"
#include "transforms/fuse_totals.hpp"
#include "transforms/hoist_loads.hpp"
#include "transforms/keep_row_values.hpp"
#include "transforms/loop_over_tile_numbers.hpp"
#include "transforms/map_to_workitems.hpp"
#include "transforms/merge_accesses.hpp"
#include "transforms/merge_axes.hpp"
#include "transforms/name_loops.hpp"
#include "transforms/narrow_to_slices.hpp"
#include "transforms/order_loops.hpp"
#include "transforms/prefetch_ahead.hpp"
#include "transforms/prefetch_factors.hpp"
#include "transforms/prefetch_next_row.hpp"
#include "transforms/prefetch_next_tile.hpp"
#include "transforms/prefetch_rows.hpp"
#include "transforms/prefetch_slab.hpp"
#include "transforms/remove_dead_code.hpp"
#include "transforms/renumber_workgroups.hpp"
#include "transforms/replace_divisions.hpp"
#include "transforms/reread_workitem.hpp"
#include "transforms/resolve_indices.hpp"
#include "transforms/reuse_loads.hpp"
#include "transforms/reverse_tiles.hpp"
#include "transforms/separate_short_rows.hpp"
#include "transforms/share_subexpressions.hpp"
#include "transforms/split_full_from_edge.hpp"
#include "transforms/stage_through_shared.hpp"
#include "transforms/stream_k.hpp"
#include "transforms/stream_stores.hpp"
#include "transforms/swizzle_tile_numbers.hpp"
#include "transforms/tile_elements.hpp"
#include "transforms/tile_products.hpp"
#include "transforms/tile_reductions.hpp"
#include "transforms/tile_transpositions.hpp"
#include "transforms/transpose_in_registers.hpp"
#include "transforms/trim_loops.hpp"
#include "transforms/unroll.hpp"
#include "transforms/vectorise.hpp"

namespace tileroll {

std::vector<std::shared_ptr<Transform>> standardTransforms() {
    return {
        // Put the iteration space in the order of memory.
        makeFuseMultiplyAdds(),
        makeNarrowToSlices(),
        makeOrderLoops(),
        makeMergeAxes(),
        // Tile.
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
        makeMapToWorkitems(),
        makeCombineAcrossWorkitems(),
        makeExpandReductions(),
        // From here on, operations hold their indices.
        makeResolveIndices(),
        makePrefetchRows(),
        makePrefetchSlab(),
        makePrefetchNextTile(),
        makePrefetchNextRow(),
        makePrefetchAhead(),
        makeTrimLoops(),
        makeHoistLoads(),
        makeAlignStores(),
        makeSplitFullFromEdge(),
        makeVectorise(),
        makeStreamStores(),
        makeUnroll(),
        makeReuseLoads(),
        makeForwardRegisters(),
        makeTransposeInRegisters(),
        makeMergeAccesses(),
        makeDealLanes(),
        // Divide the arithmetic between the plan and the kernel.
        makeReplaceDivisions(),
        makeChoosePaths(),
        makeRemoveDeadCode(),
        makeRereadWorkitem(),
        makeBindParameters(),
        makeShareSubexpressions(),
        makeAllocateShared(),
        makeCheckBudget(),
    };
}

} // namespace tileroll
