// Moves blocks of factors to a thread's stack and multiplies them, in one of two ways:
//
// - With many rows, the right factor is staged as panels a few vectors wide, which stay in the second-level cache. A
//   few rows of the left at a time then pass over all the panels, in a Dot.
// - With few rows, staging the larger factor would cost more than multiplying. It is streamed instead: read once, in
//   the order of its memory, and unpacked in registers.
#pragma once

#include "transforms/product/factor.hpp"
#include "transforms/product/vector_unit.hpp"

namespace tileroll {
inline int roundUp(std::int64_t n, int multiple) {
    return int((std::max<std::int64_t>(n, 1) + multiple - 1) / multiple * multiple);
}

class VectorTiles {
public:
    VectorTiles(KernelGraph& graph, VectorUnit vectorUnit) : unit(std::move(vectorUnit)), graph_(graph) {}

    /// The most rows for which to stream this factor; 0 if its memory does not allow that.
    static int fewRowsFor(const Factor& factor);
    /// Blocks of the depth are a multiple of this.
    int depthGrain(const Factor& streamed) const;
    /// Rows of sums with this many columns lie an odd number of cache lines apart, and so in different sets.
    int pitchFor(int columns) const;

    op::TileView declareLines(Block& block, std::string name, int lines, int depth) const;
    op::TileView declarePanels(Block& block, std::string name, int columns, int depth, int width) const;

    /// Copies a block in the order of its memory. `streamed` is the factor that it will meet, if that is not staged.
    void stage(Block& block, const FactorBlock& from, const op::TileView& to, const Factor* streamed = nullptr);
    /// Into panels, whichever way it lies. Columns past the block are filled up to half a panel.
    void stagePanels(Block& block, const FactorBlock& from, const op::TileView& to);

    /// The Dot of a left factor that is staged already and panels of the right.
    op::Dot dotOf(const op::TileView& sums, const op::TileView& left, const op::TileView& right, const Span& rows,
                  const Span& columns, const Span& depth) const;
    /// Stages a few rows of the left factor at a time, and multiplies them by all the panels. Meanwhile it asks the
    /// cache for the `next` block.
    void multiplyPanels(Block& block, const op::TileView& sums, const FactorBlock& left, const op::TileView& right,
                        const Span& columns, const Expr& adds, const FactorBlock* next = nullptr);

    /// sums[i, j] += few[i, k] * streamed[j, k], for `rows` values of i.
    void stream(Block& block, const op::TileView& sums, const op::TileView& few, const Span& rows,
                const FactorBlock& streamed, const Expr& adds = boolean(true));

    VectorUnit unit;
    /// What it streams is likely to be far from the cache, and in long runs.
    bool streamsLargeFactors = false;

private:
    /// The lines of a streamed factor that are read side by side.
    static constexpr int linesAtOnce = 4;

    Expr wordsIn(const Span& depth) const { return ceilDiv(depth.count, unit.group); }
    /// The words of a streamed factor that one step of the loop along the depth takes.
    int wordsPerStep(const Factor& streamed) const;
    Expr vectorOf(Block& block, const FactorBlock& from, int lanes, bool rounded,
                  const std::function<std::pair<Expr, Expr>(const Expr& lane)>& at);
    /// The vector of words with this number in the step from `firstWord`, in the order that suits `streamed`.
    Expr wordsAlongDepth(Block& block, const FactorBlock& from, const Expr& i, const Expr& firstWord, int number,
                         const Factor* streamed);
    Expr wordsAlongOwn(Block& block, const FactorBlock& from, const Expr& firstOwn, const Expr& word);
    /// Adds a block that has one test for the edge, and gives what `fill` builds in it.
    void asOneBlock(Block& block, const std::function<void(Block&)>& fill);
    void prefetchShare(Block& block, const FactorBlock& next, const Expr& share, int shares);
    void streamAlongDepth(Block& block, const op::TileView& sums, const op::TileView& few, const Span& rows,
                          const FactorBlock& streamed, const Expr& adds);
    void streamAlongOwn(Block& block, const op::TileView& sums, const op::TileView& few, const Span& rows,
                        const FactorBlock& streamed);

    KernelGraph& graph_;
};
} // namespace tileroll
