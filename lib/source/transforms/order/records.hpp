// What a sort moves: a key with its position. Records may be vectors.
#pragma once

#include "transforms/reduction/fold_state.hpp"

#include <array>

namespace tileroll {

/// One I64 with a 32-bit key above its position, or a 64-bit key and its position.
using Record = FoldState;

Record recordOf(const Expr& key, const Expr& position);
/// As an Index.
Expr positionIn(const Record& record);
Expr isBefore(const Record& a, const Record& b);
Record earlierOf(const Record& a, const Record& b);
Record laterOf(const Record& a, const Record& b);
Record chosen(const Expr& condition, Record ifTrue, const Record& ifFalse);
/// On a GPU, a Barrier.
void meet(const KernelGraph& graph, Block& block);

/// How many records the network takes as one vector.
int recordsPerVector(const KernelGraph& graph);
/// Sorts each run of `length`, a power of two, among the first `count` records in shared storage. The storage must
/// have room to round `count` up to two vectors. The work-items have met before it, and meet at its end.
void addSortingNetwork(KernelGraph& graph, Block& block, const StateStorage& records, const Expr& count,
                       const Expr& length);

/// A row's sorted runs, one from each of its tiles.
struct Runs {
    /// Plan time.
    Expr rows;
    Expr count;
    Expr length;
    /// Of a merged run, only so many records are wanted.
    Expr wanted;
    /// Which this tile has, in shared storage.
    Expr row;
    Expr number;
};

/// Has the last tile of each pair of runs merge them, and so on up to one run.
class RunMerger {
public:
    /// Declares its temporaries in `block`, for records like `like`.
    RunMerger(KernelGraph& graph, const Path& path, Block& block, const Record& like, Runs runs);

    /// Leaves 0 in `finishes` unless this tile made the last merge.
    void merge(Block& block, const StateStorage& own, StorageId finishes);
    /// Of the one run that is left.
    Record load(Block& block, const Expr& rank, const Expr& guard);

private:
    /// Where the run that starts with that tile lies, after so many levels of merging.
    Expr startOf(const Expr& level, const Expr& tile) const;
    Record loadAt(Block& block, const Expr& offset, const Expr& guard);
    void mergePair(Block& block, const Expr& level, const Expr& first, const Expr& tiles);
    Expr takenFromFirst(Block& block, const std::array<Expr, 2>& starts, const std::array<Expr, 2>& lengths,
                        const Expr& merged);

    KernelGraph& graph_;
    Runs runs_;
    StateStorage merged_{std::vector<StorageId>()};
    StorageId arrivals_{};
};

} // namespace tileroll
