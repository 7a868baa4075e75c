#pragma once

#include <string>

namespace tileroll {

/// Drawn by Graphviz. Throws EnvironmentError if it is missing or fails.
std::string svgOf(const std::string& dot);

} // namespace tileroll
