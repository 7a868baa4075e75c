// The items for which a plan takes a slow path, found by lowering what the plan needs. Nothing is compiled.
#pragma once

#include "explain/explanation.hpp"
#include "io/tensor.hpp"

#include <tileroll/kernel.hpp>

namespace tileroll {

/// The items that take one path of one section for one kind of reason.
struct SlowPath {
    std::string section;
    std::string path;
    /// Empty for a section that does not run per item.
    std::vector<std::int64_t> items{};
    /// Of the first of them.
    std::string reason{};
    std::string remedy{};
};

/// Reads no element of the inputs. A GPU target must name its architecture. Throws Error as planning would.
std::vector<SlowPath> slowPathsOf(const Program& program, const CompileOptions& options, HostArguments inputs);

/// Adds them to both forms of an explanation.
void addSlowPaths(const std::vector<SlowPath>& slowPaths, Explanation& explanation);

} // namespace tileroll
