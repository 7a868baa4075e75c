#pragma once

#include <tileroll/unstable/kernel_graph.hpp>

#include <unordered_set>

namespace tileroll {

/// What an operation and those nested in it bring into being, and so what cannot be used outside it.
struct Definitions {
    Definitions(const KernelGraph& graph, OperationId within);

    bool areUsedBy(const Expr& e) const;
    /// `e` at its least or greatest over the loops in there; no expression if anything else in there is left.
    Expr least(const Expr& e) const;
    Expr greatest(const Expr& e) const;

    std::unordered_set<Expr> variables;
    std::unordered_set<StorageId> storages;
};

/// What the operations nested in one use from outside it, in the order of their first use.
struct OuterUses {
    OuterUses(const KernelGraph& graph, OperationId within);

    std::vector<Expr> variables;
    std::vector<StorageId> storages;
};

/// Replaces variables by what they stand for, in operations that are visited in program order.
class Aliases {
public:
    void define(const Expr& variable, const Expr& value) { values_[variable] = value; }
    void replaceIn(Operation& operation);

private:
    Substitution values_;
    Rewriter rewriter_{[this](const Expr& e, Rewriter&) {
        const auto found = values_.find(e);
        return found == values_.end() ? Expr() : found->second;
    }};
};

} // namespace tileroll
