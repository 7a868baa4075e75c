#include "support/utf8.hpp"

#include <algorithm>
#include <bit>

namespace tileroll {

bool continuesCharacter(char c) {
    return (static_cast<unsigned char>(c) & 0xc0) == 0x80;
}

std::size_t characterLength(std::string_view text) {
    const auto lead = static_cast<unsigned char>(text.front());
    if (lead < 0x80)
        return 1;
    const auto length = static_cast<std::size_t>(std::countl_one(lead));
    if (lead < 0xc2 || lead > 0xf4 || length > text.size() ||
        !std::ranges::all_of(text.substr(1, length - 1), continuesCharacter))
        return 0;
    const auto second = static_cast<unsigned char>(text[1]);
    const bool isOverlong = (lead == 0xe0 && second < 0xa0) || (lead == 0xf0 && second < 0x90);
    const bool isUnassignable = (lead == 0xed && second >= 0xa0) || (lead == 0xf4 && second >= 0x90);
    return isOverlong || isUnassignable ? 0 : length;
}

} // namespace tileroll
