#include "transforms/reduction/fold_state.hpp"

namespace tileroll {

FoldState renamedState(KernelGraph& graph, const FoldState& state, const std::string& suffix) {
    FoldState renamed;
    for (const Expr& part : state)
        renamed.push_back(graph.local(part.asVariable()->name + suffix, part.type()));
    return renamed;
}

FoldState widenedState(FoldState state) {
    for (Expr& part : state)
        part = part.type() == DataType::F32 ? cast(DataType::F64, part) : part;
    return state;
}

bool rounds(const op::Fold& fold) {
    return ruleOf(fold.kind).rounds && isFloat(fold.results.front().type().element);
}

StateStorage::StateStorage(Block& block, const FoldState& state, const std::string& suffix, std::int64_t size,
                           Storage::Kind kind) {
    for (const Expr& part : state)
        parts_.push_back(block.declare(
            {.kind = kind, .name = part.asVariable()->name + suffix, .type = part.type().element, .size = size}));
}

FoldState StateStorage::load(Block& block, const Expr& offset) const {
    FoldState state;
    for (const StorageId part : parts_)
        state.push_back(block.load(part, offset));
    return state;
}

void StateStorage::loadInto(KernelGraph& graph, Block& block, const FoldState& results) const {
    for (std::size_t i = 0; i < parts_.size(); ++i)
        block.add(graph.addLoad(results[i], parts_[i], 0));
}

std::vector<OperationId> StateStorage::store(Block& block, const FoldState& state, const Expr& offset) const {
    std::vector<OperationId> stores;
    for (std::size_t i = 0; i < parts_.size(); ++i) {
        block.store(parts_[i], state[i], offset);
        stores.push_back(block.operations().back());
    }
    return stores;
}

} // namespace tileroll
