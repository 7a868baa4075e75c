// Not yet stable.
//
// The control graph's third kind of edge, beside Body and Sequence: from an operation to those that it needs.
//
//     declare sum                  the store needs, by  Scope:  the declaration, and the loop around it
//     for k:                                            Value:  both loads
//       a = x[k]
//       b = sum[0]                 this load needs, by  Flow:   the store, from an earlier iteration
//       sum[0] = a + b
//
// They follow from what the operations say, and are derived on request so that no change can leave them stale. Shared
// subexpressions and memories are vertices too, which keeps the number of edges linear.
#pragma once

#include <tileroll/unstable/kernel_graph.hpp>

#include <set>

namespace tileroll {

class Dependences {
public:
    enum class Kind : std::uint8_t {
        /// It uses a variable that the other defines.
        Value,
        /// It is in the other's body, or touches storage that the other declares.
        Scope,
        /// It may read what the other writes, in this iteration or another. A caller's tensor has none, unless
        /// its storage is read back.
        Flow,
    };

    /// Among these operations alone.
    Dependences(const KernelGraph& graph, const std::vector<OperationId>& operations);

    /// What it needs directly.
    std::vector<OperationId> of(OperationId operation, Kind kind) const;
    /// These, and all that they need by any chain of edges.
    std::set<OperationId> closureOf(const std::vector<OperationId>& operations) const;

private:
    std::vector<OperationId> reach(std::vector<int> pending, std::initializer_list<Kind> kinds, bool goesOn) const;

    Digraph edges_;
    /// They are the first vertices.
    std::vector<OperationId> operations_;
    std::unordered_map<OperationId, int> vertices_;
};

} // namespace tileroll
