// The tensors, temporaries, shared memory and registers of a graph that is being interpreted.
#pragma once

#include "expression/numbers.hpp"

#include <tileroll/arguments.hpp>
#include <tileroll/unstable/kernel_graph.hpp>

#include <array>

namespace tileroll::test {

class GraphMemory {
public:
    /// By buffer or storage, then item or work-item, then offset.
    using Cells = std::map<std::array<std::int64_t, 3>, Number>;

    /// `temporaries` last from launch to launch.
    GraphMemory(const KernelGraph& graph, const Arguments& arguments, Cells& temporaries)
        : graph_(graph), arguments_(arguments), temporaries_(temporaries) {}

    /// Forgets what the storage held.
    void declare(const op::Declare& declare);
    /// Reads an element, after storing `written` if there is one. What was never written reads as poison.
    Number cell(StorageId id, std::size_t item, int workitem, std::int64_t offset, const Number* written = nullptr);

private:
    const KernelGraph& graph_;
    const Arguments& arguments_;
    Cells& temporaries_;
    Cells private_;
    std::map<StorageId, std::int64_t> sharedBases_;
};

} // namespace tileroll::test
