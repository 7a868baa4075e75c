// One tile of attention. The fold along the keys is the same on every machine. A subclass says how its tiles are staged
// and multiplied, and who holds which rows and keys of them.
#pragma once

#include "transforms/attention/attention_nest.hpp"
#include "transforms/attention/key_mask.hpp"
#include <climits>
#include <memory>

namespace tileroll {
class AttentionTile {
public:
    AttentionTile(KernelGraph& graph, Path& path, const AttentionNest& nest)
        : graph_(graph), path_(path), nest_(nest), mask_(graph, nest) {}
    virtual ~AttentionTile() = default;

    Block build();

protected:
    struct Row {
        /// In the tile, and in the storage for the rows' states.
        Expr index;
        Expr slot;
    };

    struct Key {
        /// In the block, in the storage for the scores, and among the row's own.
        Expr index;
        Expr score;
        Expr slot;
    };

    using RowVisitor = std::function<void(Block&, const Row&)>;
    using KeysVisitor = std::function<void(Block&, const std::vector<Key>&)>;
    using ColumnVisitor = std::function<void(Block&, DimensionId column, const Expr& result)>;
    /// Gives a vector with the state of each sum's row.
    using StateOfRows = std::function<Expr(Block&, StorageId)>;
    using ResultVisitor = std::function<void(Block&, const Expr& offset, int lanes, const StateOfRows&)>;

    /// Declares the tiles, and sets `results_` if there are values.
    virtual void declareTiles(Block& tile) = 0;
    /// With an element for each row, or each of a row's keys, that a thread or a work-item holds.
    virtual Storage storageFor(std::string name, DataType type, bool ofKeys) const = 0;
    virtual void forEachRow(Block& block, const RowVisitor& visit) = 0;
    /// Some keys at a time, and perhaps past the block's last.
    virtual void forEachKeys(Block& block, const Row& row, const Span& keys, const KeysVisitor& visit) = 0;
    /// Merges the values of all who share the row.
    virtual Expr acrossRow(Block& block, ReduceKind kind, const Expr& value) = 0;
    /// Whether `seen` is not zero for any row. All work-items agree.
    virtual Expr isAnySeen(Block& block, StorageId seen) = 0;
    /// Gives the storage of each product's scores.
    virtual std::vector<StorageId> multiplyScores(Block& block, const Span& keys) = 0;
    virtual void storeWeights(Block& block, const Row& row, const Key& first, const std::vector<Expr>& weights) = 0;
    virtual void multiplyValues(Block& block, const FactorBlock& values) = 0;
    virtual void forEachResult(Block& block, const ResultVisitor& visit) = 0;
    /// Calls `addEpilogues` for every row.
    virtual void finish(Block& tile) = 0;

    /// `forEachColumn` visits the row's columns with their results. `firstColumn` is the first that it visits.
    void addEpilogues(Block& block, const Row& row, const Expr& firstColumn,
                      const std::function<void(const ColumnVisitor&)>& forEachColumn);
    /// Adds a loop over blocks of the depth of a product of scores.
    void forEachDepthBlock(Block& block, std::size_t product, int size,
                           const std::function<void(Block&, const Span&)>& fill);
    /// In that loop, adds what `stage` builds. If one block is the whole depth, it runs only for the first keys.
    void stageQueries(Block& block, std::size_t product, int size, const std::function<void(Block&)>& stage);
    Expr extentOf(DimensionId axis) const { return graph_.coordinates[axis].extent; }
    std::int64_t mostOf(DimensionId axis) const { return rangeOf(extentOf(axis)).highest.value_or(INT_MAX); }

    KernelGraph& graph_;
    Path& path_;
    const AttentionNest& nest_;
    /// Of a whole tile and a whole block of keys.
    int height_ = 1;
    int width_ = 1;
    int blockKeys_ = 1;
    Span rows_;
    Span columns_;
    std::optional<StorageId> results_;

private:
    /// The keys that some row of the tile sees, and those that all of them see.
    struct KeyRange {
        Expr first;
        Expr end;
        Expr firstOfAll;
        Expr endOfAll;
    };

    struct Shares {
        Expr count = 1;
        Expr own = 0;
        Expr tile = 0;
        Expr tiles = 1;
    };

    Shares numberTiles();
    void declareStates(Block& tile);
    KeyRange findKeys(Block& tile, const Shares& shares);
    Expr evaluate(Block& block, const Expr& wanted, const Row& row, const Expr& key, const Substitution& known);
    Substitution loadScores(Block& block, const std::vector<StorageId>& scores, const Key& key) const;
    Expr isAnyKeySeen(Block& block, const Span& keys);
    void addBlock(Block& block, const KeyRange& range, const Span& keys);
    void foldPlainly(Block& block, const Row& row, const Span& keys, const std::vector<StorageId>& scores,
                     StorageId exponents, StorageId top, bool isWhole);
    Expr raiseTop(Block& block, const Row& row, const Expr& top);
    void weigh(Block& block, const Row& row, const Span& keys, const std::vector<StorageId>& scores,
               StorageId exponents, const Expr& shift);
    void mergeShares(Block& tile, const Shares& shares);

    KeyMask mask_;
    /// For each row: the exponent's maximum so far, the factor that repairs the sums, and each fold's state.
    StorageId tops_{};
    StorageId repairs_{};
    std::vector<StorageId> states_;
    /// For each product of scores, whether its queries are staged.
    std::vector<StorageId> areStaged_;
};

std::unique_ptr<AttentionTile> attentionForVectors(KernelGraph& graph, Path& path, const AttentionNest& nest);
std::unique_ptr<AttentionTile> attentionForWaves(KernelGraph& graph, Path& path, const AttentionNest& nest);
} // namespace tileroll
