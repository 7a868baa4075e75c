// Drafts the loop nests that fill a buffer. The reductions, products and joins that inlining left pending are taken
// from the last to the first, so that all the uses of one are in sight, and each is fused or held in a temporary.
//
//   - A join fuses if the store runs along its whole axis. The store then runs per item, over the item's piece.
//   - So does a wide cat, if nothing else has been fused. The store becomes one for each piece.
//   - A reduction fuses if nothing is computed twice and it depends on the same axes as the others.
//   - A product fuses if it is alone and each point of the store has an element of its own.
//   - So do a search, and a scan or a sort along which the store runs from the start. Scans along one axis fuse
//     together, and so do the folds of attention.
#pragma once

#include "sections/inliner.hpp"
#include "sections/store.hpp"

namespace tileroll::sections {

/// Which rows may be fused into a section that gives each to one workgroup.
struct Rows {
    std::int64_t longest;
    /// Otherwise it is enough that they may turn out short when planning.
    bool mustBeProved;
};

class Fuser {
public:
    /// Sums that may not be fused into the stores to a buffer, unless that is their own temporary.
    using Unfused = std::set<std::pair<ir::ValueId, int>>;

    Fuser(const ir::Program& program, Temporaries& temporaries, Inliner& inliner, Rows rows, const Unfused& unfused)
        : program_(program), temporaries_(temporaries), inliner_(inliner), rows_(rows), unfused_(unfused) {}

    std::vector<Draft> draftOutput(const ir::Output& output);
    std::vector<Draft> draftTemporary(int buffer);
    /// Whether the buffer is the temporary that holds the value, unrounded.
    bool isHomeOf(ir::ValueId value, int buffer) const;

private:
    bool mayFuse(const Store& store, ir::ValueId sum) const;
    Store storePieces(int buffer, const ir::DeviceSplit& split);
    Store storeScatter(int version, ir::ValueId scatter);
    /// An operand of a scatter.
    Expr scatteredOperand(ir::ValueId scatter, std::size_t operand, Index index);
    std::vector<Draft> complete(Store store);

    /// Each gives the store with the value fused, if it can be. A join may give two: the pieces and the rest.
    std::vector<Store> fuseJoin(Store store, std::span<const Expr> uses);
    std::vector<Store> fuseWideCat(Store store, std::span<const Expr> uses);
    std::vector<Store> fuseReduction(Store store, const Expr& use);
    std::vector<Store> fuseProduct(Store store, const Expr& use);
    std::vector<Store> fuseScan(Store store, const Expr& use);
    std::vector<Store> fuseSort(Store store, const Expr& use);
    std::vector<Store> fuseSearch(Store store, const Expr& use);
    std::vector<Store> fuseAlone(const Store& store, const Expr& use);
    std::vector<Store> fuseByKind(const Store& store, const Expr& use);
    /// Closes a store that has fused nothing and has an element of `use` for each of its points. Gives that one's
    /// index.
    std::optional<Index> close(Store& store, const Expr& use) const;
    Store inlinePiece(Store store, ir::ValueId join);

    const ir::Program& program_;
    Temporaries& temporaries_;
    Inliner& inliner_;
    Rows rows_;
    const Unfused& unfused_;
};

} // namespace tileroll::sections
