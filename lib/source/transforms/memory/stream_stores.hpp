#pragma once

#include <tileroll/unstable/transform.hpp>

namespace tileroll {

/// Whether aligned vectors of this size could stream to the storage.
bool mayStream(const KernelGraph& graph, StorageId storage, int vectorBytes);

/// Whether the launch moves more than the CPU's cache holds.
Expr exceedsCache(const KernelGraph& graph);

/// Whether it moves enough for whole lines to be faster past the cache.
Expr linesStream(const KernelGraph& graph);

/// The plan-time condition under which a store of a whole vector should stream.
Expr whereItStreams(const KernelGraph& graph, const op::Store& store);

} // namespace tileroll
