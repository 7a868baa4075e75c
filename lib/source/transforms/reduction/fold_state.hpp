// A fold's state has several parts. These do for all of them what a Block does for one value.
#pragma once

#include "transforms/block.hpp"

namespace tileroll {

/// New variables, named after the parts.
FoldState renamedState(KernelGraph& graph, const FoldState& state, const std::string& suffix);
/// With its f32 parts in f64.
FoldState widenedState(FoldState state);
/// Whether its result depends on the order of the terms.
bool rounds(const op::Fold& fold);

class StateStorage {
public:
    /// Declares room for `size` states like `state`, which is one of variables.
    StateStorage(Block& block, const FoldState& state, const std::string& suffix, std::int64_t size = 1,
                 Storage::Kind kind = Storage::Kind::Register);
    explicit StateStorage(std::vector<StorageId> parts) : parts_(std::move(parts)) {}

    FoldState load(Block& block, const Expr& offset = 0) const;
    /// Loads into the given variables.
    void loadInto(KernelGraph& graph, Block& block, const FoldState& results) const;
    /// Gives the Stores.
    std::vector<OperationId> store(Block& block, const FoldState& state, const Expr& offset = 0) const;
    const std::vector<StorageId>& parts() const { return parts_; }

private:
    std::vector<StorageId> parts_;
};

} // namespace tileroll
