// Attention, taken apart so that a tiling can put it together in another order. Lowering gives
//
//     for batch, i, e
//         for j
//             for d:  score += query * key
//             loads;  folds, of which one may be a product of weights and values
//         epilogue
//
// The rows are the axes that neither the keys nor the values use, so heads that share those share a tile. The columns
// are the axes that only the values use.
#pragma once

#include "transforms/product/product.hpp"

namespace tileroll {
bool isAttention(const KernelGraph& graph, const Path& path);

struct AttentionNest {
    struct Scores {
        Factor queries;
        Factor keys;
        Expr result;
    };

    /// A reduction along the keys. LogSumExp is a sum whose terms have the factor exp(exponent - its maximum).
    struct RowFold {
        ReduceKind kind;
        Expr init;
        Expr term;
        Expr result;
    };

    struct Values {
        Factor factor;
        /// In the type of the sums.
        Expr weight;
        DataType weightType;
        bool isRepaired;
        Expr result;
    };

    /// Makes the batch axes tile numbers.
    AttentionNest(KernelGraph& graph, Path& path);

    DataType type() const { return scores.front().result.type().element; }
    Computation computationOf(const KernelGraph& graph, const std::vector<Expr>& expressions) const;

    OperationId keyLoop{};
    DimensionId rows{};
    DimensionId columns{};
    DimensionId keys{};
    std::vector<Scores> scores;
    Expr exponent;
    /// The results of the folds that are the exponent's maximum.
    std::vector<Expr> maxima;
    std::vector<RowFold> folds;
    std::optional<Values> values;
    /// What is stored for each column, and what once for a row.
    Epilogue epilogue;
    Epilogue rowEpilogue;
};
} // namespace tileroll
