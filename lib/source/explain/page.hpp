#pragma once

#include "io/tensor.hpp"

#include <tileroll/kernel.hpp>

namespace tileroll {

struct ExplanationPage {
    std::string html;
    std::vector<std::string> warnings;
};

/// One HTML page that needs no other file: the explanation, each transform's graphs and loop nest, the tiles of the
/// inputs, and the source. If those cannot be had or planned for, the page and a warning say why. Throws
/// EnvironmentError without Graphviz.
ExplanationPage pageFor(const Program& program, const CompileOptions& options, const std::string& explanation,
                        const std::function<HostArguments()>& inputs);

} // namespace tileroll
