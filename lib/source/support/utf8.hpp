#pragma once

#include <string_view>

namespace tileroll {

bool continuesCharacter(char c);

/// The length of the UTF-8 character with which `text` begins, or 0 if it is malformed.
std::size_t characterLength(std::string_view text);

} // namespace tileroll
