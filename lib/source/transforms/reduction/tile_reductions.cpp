#include "transforms/reduction.hpp"

#include "analysis/queries.hpp"
#include "transforms/reduction/fold_state.hpp"
#include "transforms/reduction/partial_results.hpp"
#include "transforms/reduction/rows.hpp"
#include "transforms/tiling/tile_sizes.hpp"

#include <algorithm>
#include <utility>

namespace tileroll {
namespace {

using Kind = op::ForLoop::Kind;
using Nest = std::vector<OperationId>;

// A chunk is short enough for its f32 sum to stay accurate, and long enough to pay for its ticket.
constexpr int gpuChunkRounds = 16;
constexpr int gpuWidestColumns = 32;
constexpr std::int64_t cpuChunkRows = 256;
constexpr std::int64_t cpuChunkRowsIfNarrow = 1024;
// The most terms that one f32 accumulator takes before its error shows.
constexpr std::int64_t longestChain = 2048;

/// Has the `f32` sums of a pass accumulate in `f64`.
void widenSums(KernelGraph& graph, OperationId pass) {
    for (const OperationId id : graph.control.all<op::Fold>(pass)) {
        auto& fold = graph.control.get<op::Fold>(id);
        if (!rounds(fold) || fold.results.front().type() != DataType::F32)
            continue;
        for (Expr& result : fold.results) {
            const Expr wide = graph.local(result.asVariable()->name + "_wide", DataType::F64);
            const op::Assign narrowed{std::exchange(result, wide), cast(DataType::F32, wide)};
            graph.control.insertAfter(pass, {graph.control.add(narrowed)});
        }
        fold.init = widenedState(fold.init);
        fold.terms = widenedState(fold.terms);
        fold.left = fold.right = Expr();
    }
}

class ReductionTiler {
public:
    ReductionTiler(KernelGraph& graph, Path& path)
        : graph_(graph), path_(path), rowLoops_(sectionLoops(graph, path)), passes_(passNests(graph, path)),
          chunked_(passes_.size() == 1), acrossRows_(runsAcrossRows(graph, path)) {}

    void run() {
        path_.notes.emplace_back(acrossRows_ ? "reduces an outer axis: neighbours take neighbouring rows"
                                             : "reduces an inner axis: neighbours share a row");
        for (const Nest& pass : passes_)
            path_.runs.push_back(acrossRows_ ? lengthOf(graph_, pass) : graph_.extentOf(pass.back()));
        if (acrossRows_)
            path_.runs.push_back(graph_.extentOf(rowLoops_.back()));
        const OperationId rows = fuseRows();
        chunks_.row = chunks_.group = graph_.dimensionOf(rows);
        if (graph_.machine.hasWorkitems)
            tileForGpu(rows);
        else
            tileForCpu(rows);
        if (chunked_) {
            chunks_.loop = passes_.front().front();
            chunks_.chunkNumbers.assign(path_.tileNumbers.begin() + 1, path_.tileNumbers.end());
            combinePartialResults(graph_, path_, chunks_);
        }
        path_.tiled = true;
    }

private:
    OperationId fuseRows() {
        if (acrossRows_) {
            const OperationId innermost = rowLoops_.back();
            // A walk down a column should use whole cache lines.
            const int lanes = lanesFor(graph_, path_, innermost, 4);
            rowLoops_.back() = splitOffLanes(graph_, path_, innermost, lanes, graph_.machine.vectorAlignment > 0);
            if (rowLoops_.back() != innermost)
                chunks_.lane = graph_.dimensionOf(innermost);
        }
        return fuse(graph_, rowLoops_);
    }

    Expr longestPass() const {
        Expr longest = 1;
        for (const Nest& pass : passes_)
            longest = max(longest, atLargestSizes(lengthOf(graph_, pass)));
        return longest;
    }

    void tileForGpu(OperationId rows) {
        const std::vector<OperationId> body = graph_.control.body(*graph_.control.parent(passes_.front().front()));
        int inFlight = gpuChunkRounds;
        for (Nest& pass : passes_) {
            const int lanes = acrossRows_ ? 1 : lanesFor(graph_, path_, pass.back());
            inFlight = std::min(inFlight, path_.rows == Path::Rows::InRegisters
                                              ? iterationsHeld(graph_, pass.back(), lanes)
                                              : iterationsInFlight(graph_, pass.back(), lanes));
            // Rows that end in part of a vector could not all be aligned anyway.
            const bool exact = pass.size() > 1 || graph_.extentOf(rows) != Expr(1);
            pass.back() = splitOffLanes(graph_, path_, pass.back(), lanes, exact);
            pass = {fuse(graph_, pass)};
        }

        const int size = graph_.workgroupSize;
        const auto atMost = [](const Expr& wanted, int most) { return min(apply(Op::PowerOfTwoCeil, {wanted}), most); };
        const Expr fewestSharers = chunked_ ? 1 : atMost(ceilDiv(longestPass(), longestChain), size);
        const Expr contiguous = acrossRows_ ? min(atMost(atLargestSizes(graph_.extentOf(rows)), gpuWidestColumns),
                                                  max(floorDiv(size, fewestSharers), 1))
                                            : atMost(ceilDiv(longestPass(), inFlight), size);
        if (path_.rows == Path::Rows::InRegisters)
            path_.assume(lessEqual(longestPass(), inFlight * size));
        const Expr other = max(floorDiv(size, contiguous), 1);
        const Expr rowsPerTile = acrossRows_ ? contiguous : other;
        const Expr sharers = acrossRows_ ? other : contiguous;
        const DimensionId row = graph_.coordinates.add(Dimension::Kind::Linear, "row", rowsPerTile);
        const DimensionId position = graph_.coordinates.add(Dimension::Kind::Linear, "position", sharers);
        graph_.coordinates.connect(Tile{}, {graph_.workitem},
                                   acrossRows_ ? std::vector{position, row} : std::vector{row, position});
        bind(graph_, splitIntoTiles(graph_, path_, rows, rowsPerTile), row);
        chunks_.group = path_.tileNumbers.front();
        chunks_.position = position;

        for (const OperationId id : graph_.control.all<op::Fold>(path_.top)) {
            graph_.control.get<op::Fold>(id).workitems = sharers;
            graph_.control.get<op::Fold>(id).workitemStride = acrossRows_ ? contiguous : 1;
        }
        for (const OperationId id : body)
            if (auto* store = std::get_if<op::Store>(&graph_.control[id]))
                store->place.guard = store->place.guard & equal(graph_.coordinates.variable(position), 0);
        for (Nest& pass : passes_)
            pass = {sharePass(pass.front(), position, inFlight)};
    }

    /// Gives the loop that each work-item is left with.
    OperationId sharePass(OperationId loop, DimensionId position, int inFlight) {
        const Expr sharers = graph_.coordinates[position].extent;
        const Expr longest = atLargestSizes(graph_.extentOf(loop));
        const SplitLoops turns = split(graph_, loop, sharers, false, {"_round", "_position"});
        bind(graph_, turns.inner, position);
        OperationId remaining = turns.outer;
        const int perChunk = acrossRows_ ? 2 * gpuChunkRounds : gpuChunkRounds;
        if (chunked_ && !lessEqual(longest, perChunk * sharers).isTrue())
            remaining = splitIntoTiles(graph_, path_, remaining, perChunk);
        const SplitLoops unrolled = split(graph_, remaining, inFlight);
        setKind(graph_, unrolled.inner, Kind::Unrolled);
        if (path_.rows != Path::Rows::InRegisters)
            return unrolled.outer;
        bind(graph_, unrolled.outer, graph_.coordinates.derive(0));
        return unrolled.inner;
    }

    /// On the CPU, whether one accumulator could take too many of a pass's terms.
    bool hasLongChain(const Nest& pass, int lanes, std::int64_t chunkElements) const {
        const bool isOneShortRow = path_.rows == Path::Rows::Short && !acrossRows_ && pass.size() == 1;
        if (isOneShortRow || (chunked_ && acrossRows_))
            return false;
        std::int64_t accumulators = lanes == 1 || path_.rows == Path::Rows::Short ? lanes : lanes * accumulators_;
        // Rows that fill no vector leave accumulators idle. A chunk has few of them.
        if (!chunked_ && pass.size() > 1)
            accumulators = std::clamp<std::int64_t>(
                graph_.extentOf(pass.back()).asInteger().value_or(path_.rows == Path::Rows::Short ? 1 : accumulators),
                1, accumulators);
        const Expr terms = min(lengthOf(graph_, pass), chunked_ ? chunkElements : longestFusedRow);
        return !lessEqual(terms, longestChain * accumulators).isTrue();
    }

    void tileForCpu(OperationId rows) {
        constexpr int vectorsPerTile = 16;
        const std::int64_t elements = scheduledTile(graph_, graph_.machine.costs.tileElements);
        // Rows that are not cut into chunks may be all that there is to share among the threads.
        const Expr wanted = chunked_ ? vectorsPerTile : min(ceilDiv(elements, longestPass()), vectorsPerTile);
        const Expr vectors = max(min(atLargestSizes(graph_.extentOf(rows)), wanted), 1);
        const Expr chunkRows = max(floorDiv(cpuChunkRowsIfNarrow, vectors), cpuChunkRows);
        splitIntoTiles(graph_, path_, rows, acrossRows_ ? vectors : max(floorDiv(elements, longestPass()), 1));
        for (Nest& pass : passes_) {
            const int lanes = acrossRows_ ? 1 : lanesFor(graph_, path_, pass.back(), 2);
            if (hasLongChain(pass, lanes, elements))
                widenSums(graph_, pass.front());
            const bool isUnrolled = acrossRows_ && endsInShortAxis(graph_, pass);
            if (isUnrolled) {
                setKind(graph_, pass.back(), Kind::Unrolled);
                pass.pop_back();
            }
            if (chunked_)
                pass =
                    blockForCache(graph_, path_, pass, acrossRows_ ? chunkRows : (elements + lanes - 1) / lanes * lanes,
                                  1, longestChain / 2);
            pass.back() = splitOffLanes(graph_, path_, pass.back(), lanes);
            const bool isOneStep =
                path_.rows == Path::Rows::Short || less(graph_.extentOf(pass.back()), accumulators_).isTrue();
            // Across rows, a vector of a register or less would wait for each addition.
            const bool isNarrow =
                acrossRows_ && !isUnrolled && chunks_.lane && isShort(graph_.coordinates[*chunks_.lane].extent);
            if (((lanes > 1 && !isOneStep) || isNarrow) && graph_.control.get<op::ForLoop>(pass.back()).reduces) {
                const SplitLoops unrolled = split(graph_, pass.back(), isNarrow ? 2 * accumulators_ : accumulators_);
                setKind(graph_, unrolled.inner, Kind::Unrolled);
                pass.back() = unrolled.outer;
            }
        }
    }

    KernelGraph& graph_;
    Path& path_;
    Nest rowLoops_;
    std::vector<Nest> passes_;
    bool chunked_;
    bool acrossRows_;
    int accumulators_ = graph_.machine.costs.accumulators;
    ChunkedReduction chunks_{};
};

class TileReductions : public SiteTransform<std::size_t> {
public:
    TileReductions()
        : SiteTransform("tile_reductions", Need::Optimising, "paths that reduce",
                        {.precedes = {Property::Tiled}, .establishes = {Property::ReductionsTiled}}) {}

private:
    std::vector<std::size_t> find(const KernelGraph& graph) const override { return reducingPaths(graph); }

    void change(KernelGraph& graph, const std::size_t& site) const override {
        ReductionTiler(graph, graph.paths[site]).run();
    }
};

} // namespace

std::unique_ptr<Transform> makeTileReductions() {
    return std::make_unique<TileReductions>();
}

} // namespace tileroll
