#pragma once

#include "lowering/size_class.hpp"

#include <tileroll/unstable/kernel_graph.hpp>

namespace tileroll {

/// What a path takes for granted about the tensors.
struct TensorForm {
    enum class Strides : std::uint8_t { Dense, ContiguousRows, Any };
    Strides strides = Strides::Dense;
    bool anyType = false;
    /// With `ContiguousRows`, inputs of this many axes are contiguous along another: see `unitAxisOf`.
    std::size_t transposedRank = 0;
};

/// Which stride `ContiguousRows` takes to be 1: the last, but for a transposed matrix or a channels-last image.
int unitAxisOf(const Buffer& buffer, TensorForm form);

/// Builds the loop nest of `section` under `path.root`, with its views as edges.
void buildPath(KernelGraph& graph, const Section& section, TensorForm form, const FixedSizes& sizes, Path& path);

/// A `*S` counts as eight.
int strideCount(const Buffer& buffer);

} // namespace tileroll
