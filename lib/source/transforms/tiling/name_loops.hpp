#pragma once

#include <tileroll/unstable/transform.hpp>

namespace tileroll {

/// `wish`, with a number after it if a loop of the path has that name.
std::string freeLoopName(const KernelGraph& graph, const Path& path, const std::string& wish);
std::optional<OperationId> loopNamed(const KernelGraph& graph, const Path& path, std::string_view name);

} // namespace tileroll
