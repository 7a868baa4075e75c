#pragma once

#include <tileroll/target.hpp>

namespace tileroll {

/// "1 launch", "3 launches".
std::string counted(std::int64_t count, const std::string& noun);

/// "cpu", "emulate (gfx90a)".
std::string describe(const Target& target);

} // namespace tileroll
