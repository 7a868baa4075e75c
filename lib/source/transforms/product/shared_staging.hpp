// A workgroup moves a block of a factor from memory through registers to shared storage, where it lies as it did in
// memory. Neighbouring work-items take neighbouring vectors.
#pragma once

#include "transforms/product/factor.hpp"

namespace tileroll {
/// How many elements of this size, up to `most`, a work-item moves at once. A size of 0 means that they lie apart.
int lanesToMove(const KernelGraph& graph, const Path& path, int elementBytes, int most);

/// The position `start + lane`. Where the path can assume whole vectors, their lanes share one guard.
DimensionId vectorPosition(KernelGraph& graph, Path& path, DimensionId axis, const Expr& start, const Expr& lane,
                           int lanes);

class SharedStaging {
public:
    /// Declares the registers in `block`. Blocks have `own` by `depth` elements.
    SharedStaging(KernelGraph& graph, Path& path, Block& block, const Factor& factor, op::TileView tile, int own,
                  int depth);

    /// Computes nothing, so that nothing waits for the loads until `share`.
    void fetch(Block& block, const FactorBlock& from) const;
    void share(Block& block, const FactorBlock& from) const;
    /// Both at once.
    void copy(Block& block, const FactorBlock& from) const;

    /// The same, for a buffer that starts at `origin`.
    SharedStaging at(const Expr& origin) const {
        SharedStaging moved = *this;
        moved.tile_.origin = origin;
        return moved;
    }

    const op::TileView& tile() const { return tile_; }

private:
    /// A work-item's element of a block, while it is moved.
    struct Element {
        DimensionId own;
        DimensionId k;
        Expr kInBlock;
        Expr inRegisters;
        Expr inShared;
    };

    void forEachElement(Block& block, const FactorBlock& from,
                        const std::function<void(Block&, const Element&)>& visit) const;

    KernelGraph& graph_;
    Path& path_;
    op::TileView tile_;
    int lineLength_;
    int lines_;
    int lanes_;
    int turns_;
    /// For each load that the factor's value uses, where it waits on its way to shared storage.
    std::vector<std::pair<Expr, StorageId>> fetched_;
};
} // namespace tileroll
