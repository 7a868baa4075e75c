// The work for one tile of a product. Each adds the path's tile numbers for rows and columns, in that order, and
// tells the path its parts.
#pragma once

#include "transforms/product/product.hpp"

namespace tileroll {

Block tileOnGpu(KernelGraph& graph, Path& path, Product& product);
Block tileOnCpu(KernelGraph& graph, Path& path, Product& product);

} // namespace tileroll
