#pragma once

#include <tileroll/kernel.hpp>

namespace tileroll::test {

/// Has the CPU treat small tensors as it does those that outgrow its caches: it streams, skews and prefetches.
CompileOptions withSmallCaches(CompileOptions options = {});

} // namespace tileroll::test
