#include "codegen/functions.hpp"

#include "codegen/kernel_pattern.hpp"

#include <fmt/format.h>

namespace tileroll {

const std::string& Functions::add(std::string_view wish, const std::string& rest) {
    const auto [entry, isNew] = byPattern_.try_emplace(patternOf(rest));
    if (isNew) {
        // No variable gets a name of this form, so none hides it, and a pattern keeps it.
        entry->second = names_.claim(fmt::format("run_{}", wish)) + "_";
        definitions_.push_back(fmt::format("NOINLINE void {}{}", entry->second, rest));
    }
    return entry->second;
}

std::string declarationOf(std::string_view definition) {
    return fmt::format("{};\n", definition.substr(0, definition.find(" {")));
}

} // namespace tileroll
