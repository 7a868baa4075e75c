#include "codegen/kernel_pattern.hpp"

#include "codegen/names.hpp"

#include <algorithm>
#include <cctype>
#include <unordered_map>

namespace tileroll {
namespace {

std::string_view take(std::string_view& text, std::size_t length) {
    const std::string_view taken = text.substr(0, length);
    text.remove_prefix(taken.size());
    return taken;
}

/// The printer could have given it to a variable. Keywords, numbers and the prelude's names it never does.
bool isOwnName(std::string_view word) {
    return Names().claim(word) == word;
}

} // namespace

std::string patternOf(std::string_view kernel) {
    std::string pattern;
    std::unordered_map<std::string_view, std::string> spellings;
    const auto isInWord = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
    while (!kernel.empty()) {
        if (kernel.starts_with("//")) {
            take(kernel, kernel.find('\n'));
            pattern.erase(pattern.find_last_not_of(' ') + 1);
        } else if (kernel.starts_with('#')) {
            pattern += take(kernel, kernel.find('\n'));
        } else if (!isInWord(kernel.front())) {
            pattern += take(kernel, 1);
        } else {
            const std::string_view word = take(kernel, std::ranges::find_if_not(kernel, isInWord) - kernel.begin());
            // What follows a point is a fraction, a member of the prelude's types, or an argument.
            const bool isMember = pattern.ends_with('.') && !pattern.ends_with("arguments.");
            if (!isMember && !spellings.contains(word))
                spellings.emplace(word, isOwnName(word) ? "$" + std::to_string(spellings.size()) : std::string(word));
            pattern += isMember ? word : spellings.at(word);
        }
    }
    return pattern;
}

} // namespace tileroll
