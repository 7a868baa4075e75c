// Fuses the folds of attention into a store, as one pass along the keys: at most one second product, and all the
// reductions that need the same scores and no other's result. The scores become products inside that pass.
#pragma once

#include "sections/inliner.hpp"
#include "sections/store.hpp"

#include <functional>
#include <optional>

namespace tileroll::sections {
/// `use` is a pending fold of attention. Gives nothing if the store cannot compute it without the scores in memory.
/// `mayFuse` says which folds the store may take.
std::optional<Store> fuseAttention(const ir::Program& program, Inliner& inliner, Store store, const Expr& use,
                                   const std::function<bool(ir::ValueId)>& mayFuse);
} // namespace tileroll::sections
