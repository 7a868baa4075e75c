#include "explain/wording.hpp"

#include "support/target_kinds.hpp"

#include <fmt/format.h>

namespace tileroll {

std::string counted(std::int64_t count, const std::string& noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : noun.ends_with("ch") ? "es" : "s");
}

std::string describe(const Target& target) {
    return nameOf(target.kind) + (target.architecture.empty() ? "" : " (" + target.architecture + ")");
}

} // namespace tileroll
