// The tensors, temporaries, shared memory and registers of a graph that is being interpreted.
#pragma once

#include "expression/numbers.hpp"

#include <tileroll/arguments.hpp>
#include <tileroll/unstable/kernel_graph.hpp>

#include <array>
#include <set>

namespace tileroll::interpret {

class GraphMemory {
public:
    /// By buffer or storage, then item or work-item, then offset.
    using Cells = std::map<std::array<std::int64_t, 3>, Number>;

    /// `temporaries` last from launch to launch.
    GraphMemory(const KernelGraph& graph, const Arguments& arguments, Cells& temporaries)
        : graph_(graph), arguments_(&arguments), temporaries_(&temporaries) {}
    /// Has only registers. All other memory is unknown.
    explicit GraphMemory(const KernelGraph& graph) : graph_(graph) {}

    bool isKnown(StorageId id) const {
        return (arguments_ || graph_[id].kind == Storage::Kind::Register) && !unknown_.contains(id);
    }
    /// After a store of an unknown value, and until it is declared again.
    void makeUnknown(StorageId id) { unknown_.insert(id); }

    /// Forgets what the storage held.
    void declare(const op::Declare& declare);
    /// Reads an element, after storing `written` if there is one. What was never written reads as poison.
    Number cell(StorageId id, std::size_t item, int workitem, std::int64_t offset, const Number* written = nullptr);

private:
    const KernelGraph& graph_;
    const Arguments* arguments_ = nullptr;
    Cells* temporaries_ = nullptr;
    std::set<StorageId> unknown_;
    Cells private_;
    std::map<StorageId, std::int64_t> sharedBases_;
};

} // namespace tileroll::interpret
