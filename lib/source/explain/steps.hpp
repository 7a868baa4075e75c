#pragma once

#include "lowering/trace.hpp"

namespace tileroll {

/// The step after that transform, in any letter case and with or without underscores; the last for an empty name.
const Step& stepAfter(const std::vector<Step>& steps, const std::string& transform);

} // namespace tileroll
