// A factor of a product is a piece of code that can be copied to any position (own, k), where `own` is a row of the
// left factor or a column of the right. Views, gathers and elementwise work come along, since they are edges and
// expressions.
#pragma once

#include "transforms/block.hpp"

#include <unordered_set>

namespace tileroll {
/// A value in a loop nest, with all the loads that it needs, in order.
struct Computation {
    Expr value;
    std::vector<OperationId> loads{};
    /// Every node of its expressions, through the indices of those loads too.
    std::unordered_set<Expr> uses{};
};

Computation computationOf(const KernelGraph& graph, OperationId nest, const Expr& value);

struct Factor : Computation {
    /// The rows of a left factor, the columns of a right one.
    DimensionId axis{};
    DimensionId depth{};
    /// The load of most of its bytes, and which way that runs.
    std::optional<OperationId> mainLoad{};
    bool alongDepth = true;
    /// Of the elements that lie side by side that way; 0 if none do.
    int contiguousBytes = 0;
    /// Packed weights are read a group of `chunk` at a time, in which every `period`-th comes from the next element
    /// in memory. A period of 0: there is no such order.
    int period = 0;
    int chunk = 1;

    DataType type() const { return value.type().element; }
};

Factor factorOf(const KernelGraph& graph, OperationId nest, Computation computation, DimensionId axis,
                DimensionId depth);

/// Makes one loop of perfectly nested ones, and gives its dimension. For none, that is a new axis of one element.
DimensionId fusedAxis(KernelGraph& graph, const std::vector<OperationId>& loops);

/// Adds a tile number for an axis, and gives the index at which the tile starts.
Expr cutIntoTiles(KernelGraph& graph, Path& path, DimensionId axis, const Expr& size);

/// `count` indices from `first`. There are never more than `most`.
struct Span {
    Expr first;
    Expr count;
    int most = 1;
};

/// As many as `size` from `first`, but none from `end` on.
inline Span spanOf(const Expr& first, const Expr& size, const Expr& end, int most) {
    return {first, min(end - first, size), most};
}

/// The part of a factor that a tile multiplies in one step. Indices are counted from its corner.
class FactorBlock {
public:
    /// From `depthEnd` on, nothing is read and the factor is zero.
    FactorBlock(KernelGraph& graph, const Factor& of, Span ownSpan, Span depthSpan, const Expr& depthEnd = {});

    FactorBlock withOwn(const Span& other) const { return {graph_, factor, other, depth, depthEnd_}; }

    DimensionId ownAt(const Expr& i) const { return positionAlong(graph_, factor.axis, own.first + i); }
    DimensionId depthAt(const Expr& k) const { return positionAlong(graph_, factor.depth, depth.first + k, depthEnd_); }

    Cloner clonerAt(DimensionId i, DimensionId k) const;
    /// Copies the factor's loads to `block`. The cloner that it gives has their results.
    Cloner load(Block& block, DimensionId i, DimensionId k) const;
    /// `value` from `cloner` as a `type`, and zero if `k` is past the depth.
    Expr valueOf(const Expr& value, Cloner& cloner, DataType type, const Expr& k) const;
    /// Asks the cache for what `load` would read at these indices, which may be past the end.
    void prefetch(Block& block, const Expr& i, const Expr& k) const;

    const Factor& factor;
    Span own;
    Span depth;

private:
    KernelGraph& graph_;
    Expr depthEnd_;
};
} // namespace tileroll
