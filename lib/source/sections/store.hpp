// The loop nest that fills one buffer, while its axes are still being chosen.
#pragma once

#include "sections/draft.hpp"

namespace tileroll::sections {

struct Store {
    /// The piece of a joined axis that the store is confined to: an item's, or the rest that no item covers.
    struct Piece {
        /// As the join has them.
        Expr offset;
        Expr size;
        /// The index along the joined axis, and in the piece.
        Expr position;
        Expr local;
        bool isRest = false;
    };

    /// The axes of all the folds over equal extents, which can then share a pass.
    struct Range {
        std::vector<Expr> extents;
        Index index;
        std::vector<Expr> axes;
    };

    /// Where its scans run, which a further one can share.
    struct Scanned {
        Expr position;
        /// The length of a chunk, or no expression; the chunk's number, and the axis within it.
        Expr chunk;
        Expr number;
        Expr axis;
    };

    bool perItem = false;
    /// In the order of the buffer's.
    std::vector<Expr> axes{};
    std::vector<Assignment> assignments{};
    /// Once something is fused: the axes that its folds depend on.
    std::optional<std::vector<Expr>> outer{};
    /// It has a product, a scan, a sort or a search, or it combines. So its axes stay as they are, and it takes no
    /// more.
    bool isClosed = false;
    std::set<ir::ValueId> computedOnce{};
    /// It is one of many that share a wide cat's work, so whatever it fused each of the others might compute again.
    bool isOneOfMany = false;
    std::optional<Piece> piece{};
    std::vector<Range> ranges{};
    std::optional<Scanned> scanned{};
    int nextId = 0;

    /// See axisOver.
    Expr newAxis(const Expr& extent) { return axisOver(extent, nextId++); }
    Index newAxes(std::span<const Expr> extents);
    const Range& rangeOver(const std::vector<Expr>& extents);
    bool isOuter(const Expr& axis) const { return outer && contains(*outer, axis); }

    /// Whether `use` goes into the terms of a fold or a scan, or into an index.
    bool needsEarly(const Expr& use) const;
    void rewrite(Rewriter rewriter);
    /// Of a value that is pending.
    void replaceUses(ir::ValueId value, const std::function<Expr(Index)>& elementAt);
    /// Puts `value` for an axis of the store or of its folds, and loops over the axes among `parts` in its place.
    void replaceAxis(const Expr& axis, const Expr& value, const Index& parts);

    Draft toDraft() const;
};

} // namespace tileroll::sections
