#include "description/source.hpp"

#include "support/utf8.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace tileroll::language {
namespace {

/// The most bytes of a line that a message shows on either side of its caret.
constexpr std::size_t shownBytes = 100;
/// Beyond this a column is counted in bytes, which takes no time.
constexpr std::size_t longLine = 1000;

bool isControl(char c) {
    return static_cast<unsigned char>(c) < ' ' || c == 0x7f;
}

bool isSpace(char c) {
    return c == ' ' || c == '\t' || c == '\n';
}

/// Of the white space with which `text` begins, which may be written as an escape.
std::size_t spaceLength(std::string_view text, bool mayBeEscaped) {
    if (mayBeEscaped && text.starts_with('\\') && text.substr(1, 1).find_first_of("nrt \n") == 0)
        return 2;
    return !text.empty() && isSpace(text.front()) ? 1 : 0;
}

/// Valid UTF-8 with no control characters, whatever `text` holds.
std::string printable(std::string_view text) {
    std::string result;
    while (!text.empty()) {
        const std::size_t length = characterLength(text);
        if (length == 0 || isControl(text.front()))
            result += isSpace(text.front()) ? ' ' : '?';
        else
            result += text.substr(0, length);
        text.remove_prefix(std::max<std::size_t>(length, 1));
    }
    return result;
}

std::size_t widthOf(std::string_view text) {
    return text.size() - static_cast<std::size_t>(std::ranges::count_if(text, continuesCharacter));
}

} // namespace

void requireWithinLimit(const std::string& name, std::string_view text) {
    if (text.size() > maxSourceBytes)
        throw PlacedError((name.empty() ? "the text" : name) + " is too long: the limit for a description is 1 MiB");
}

Source::Source(std::string name, std::string_view text) : name_(std::move(name)), lineStarts_{0} {
    requireWithinLimit(name_, text);
    for (std::size_t i = 0; i < text.size(); ++i) {
        if (text.substr(i, 2) == "\r\n")
            continue;
        text_ += text[i] == '\r' ? '\n' : text[i];
        if (text_.back() == '\n')
            lineStarts_.push_back(text_.size());
    }
}

std::size_t Source::offsetAt(std::size_t row, std::size_t column) const {
    return row < lineStarts_.size() ? lineStarts_[row] + std::min(column, line(lineStarts_[row]).size()) : text_.size();
}

std::size_t Source::lineNumber(std::size_t offset) const {
    return static_cast<std::size_t>(std::ranges::upper_bound(lineStarts_, offset) - lineStarts_.begin());
}

std::string_view Source::line(std::size_t offset) const {
    const std::size_t number = lineNumber(offset);
    const std::size_t end = number < lineStarts_.size() ? lineStarts_[number] - 1 : text_.size();
    return std::string_view(text_).substr(0, end).substr(lineStarts_[number - 1]);
}

std::string Source::place(std::size_t offset) const {
    const std::size_t number = lineNumber(offset);
    const std::string_view before = line(offset).substr(0, offset - lineStarts_[number - 1]);
    return fmt::format("{}:{}:{}", name_, number, (before.size() > longLine ? before.size() : widthOf(before)) + 1);
}

void Source::fail(std::size_t offset, std::string_view message) const {
    throw PlacedError(describe(offset, message));
}

std::string Source::describe(std::size_t offset, std::string_view message) const {
    if (name_.empty())
        return std::string(message);
    const std::size_t number = lineNumber(offset);
    const std::string_view whole = line(offset);
    const std::size_t column = std::min(offset - lineStarts_[number - 1], whole.size());
    const std::size_t from = column - std::min(column, shownBytes);
    const std::string before = (from > 0 ? "..." : "") + printable(whole.substr(from, column - from));
    const std::string after =
        printable(whole.substr(column, shownBytes)) + (column + shownBytes < whole.size() ? "..." : "");
    return fmt::format("{}: {}\n{:5} | {}{}\n      | {}^", place(offset), message, number, before, after,
                       std::string(widthOf(before), ' '));
}

Excerpt::Excerpt(const Source& source, std::size_t start, std::string content) : text(std::move(content)) {
    // YAML changes only white space, quotes and escapes, so each other byte is the next of its kind.
    constexpr std::size_t longestEscape = 10;
    const std::string_view whole = source.text();
    std::size_t next = std::min(start, whole.size()), pastSpace = next;
    for (const char c : text) {
        // A line's end finds the way again after characters that the source spells otherwise.
        while (c == '\n' && next < whole.size() && whole[next] != '\n' && whole.substr(next, 2) != "\\n")
            ++next;
        if (isSpace(c)) {
            offsets.push_back(next);
            continue;
        }
        for (pastSpace = std::max(next, pastSpace);
             const std::size_t length = spaceLength(whole.substr(pastSpace), c != '\\');)
            pastSpace += length;
        const std::size_t skipped = whole.substr(pastSpace, longestEscape).find(c);
        offsets.push_back(skipped == std::string_view::npos ? next : pastSpace + skipped);
        next = offsets.back() + (skipped == std::string_view::npos ? 0 : 1);
    }
    offsets.push_back(next);
}

std::string inQuotes(std::string_view text) {
    constexpr std::size_t longest = 60;
    return "'" + printable(text.substr(0, longest)) + (text.size() > longest ? "...'" : "'");
}

} // namespace tileroll::language
