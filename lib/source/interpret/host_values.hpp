#pragma once

#include "expression/numbers.hpp"

#include <tileroll/unstable/kernel_graph.hpp>

namespace tileroll {
class Binding;
}

namespace tileroll::interpret {

/// The values of what a graph leaves to the plan and to the launch.
class HostValues {
public:
    /// An item takes the first of `paths` whose assumptions hold. They are the graph's own, or those of a later stage,
    /// which assume more.
    HostValues(const KernelGraph& graph, const std::vector<Path>& paths, Binding& binding, std::int64_t mostWorkgroups);

    /// Of an expression that the host evaluates, or of the parameter that stands for one.
    Number operator()(const Expr& e, std::size_t item);
    bool isParameter(const Expr& e) const { return parameters_.contains(e); }
    std::size_t items() const;

private:
    Binding& binding_;
    Substitution settled_;
    Substitution parameters_;
    std::unordered_map<Expr, std::vector<Number>> known_;
};

} // namespace tileroll::interpret
