#pragma once

#include "program/index_counts.hpp"
#include "runtime/backend.hpp"

#include <tileroll/kernel.hpp>

namespace tileroll {

/// What `CompileOptions::checkIndices` adds to a plan: a plan of the program that counts the indices out of range.
class IndexCheck {
public:
    /// `counter` is the kernel of `counts`. `arguments` are those of the program that is checked.
    IndexCheck(std::shared_ptr<const ir::IndexCounts> counts, const Kernel& counter, Arguments arguments, Device device,
               const PlanOptions& options);

    void set(std::string_view name, Scalar value) { plan_.set(name, value); }
    /// Throws Error for the first place that has any.
    void run(const LaunchOptions& options);

private:
    Arguments withOwnOutputs(Arguments arguments, Device device) const;

    std::shared_ptr<const ir::IndexCounts> counts_;
    std::shared_ptr<const Backend> backend_;
    std::shared_ptr<void> memory_;
    Plan plan_;
};

} // namespace tileroll
