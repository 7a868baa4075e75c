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

Source::Source(std::string name, std::string_view text) : name_(std::move(name)), lineStarts_{0} {
    const std::string subject = name_.empty() ? "the text" : name_;
    if (text.size() > maxSourceBytes)
        throw PlacedError(subject + " is too long: the limit for a description is 1 MiB");
    if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
        throw PlacedError(subject + " is in UTF-16; save it as UTF-8");
    if (text.starts_with("\xef\xbb\xbf"))
        text.remove_prefix(3);
    for (std::size_t i = 0; i < text.size(); ++i) {
        if (text.substr(i, 2) == "\r\n")
            continue;
        text_ += text[i] == '\r' ? '\n' : text[i];
        if (text_.back() == '\n')
            lineStarts_.push_back(text_.size());
    }
    checkCharacters();
}

void Source::checkCharacters() const {
    for (std::size_t offset = 0; offset < text_.size();) {
        const std::size_t length = characterLength(std::string_view(text_).substr(offset));
        if (length == 0 || (isControl(text_[offset]) && !isSpace(text_[offset])))
            fail(offset, fmt::format("the byte 0x{:02x} is not text; a description is a YAML file in UTF-8",
                                     static_cast<unsigned char>(text_[offset])));
        offset += length;
    }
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
    if (name_.empty())
        throw PlacedError(std::string(message));
    const std::size_t number = lineNumber(offset);
    const std::string_view whole = line(offset);
    const std::size_t column = std::min(offset - lineStarts_[number - 1], whole.size());
    const std::size_t from = column - std::min(column, shownBytes);
    const std::string before = (from > 0 ? "..." : "") + printable(whole.substr(from, column - from));
    const std::string after =
        printable(whole.substr(column, shownBytes)) + (column + shownBytes < whole.size() ? "..." : "");
    throw PlacedError(fmt::format("{}: {}\n{:5} | {}{}\n      | {}^", place(offset), message, number, before, after,
                                  std::string(widthOf(before), ' ')));
}

Excerpt::Excerpt(const Source& source, std::size_t start, std::string content) : text(std::move(content)) {
    // YAML changes only white space, quotes and escapes, so each other byte is the next of its kind.
    constexpr std::size_t longestEscape = 10;
    const std::string_view whole = source.text();
    std::size_t next = std::min(start, whole.size());
    for (const char c : text) {
        if (isSpace(c)) {
            offsets.push_back(next);
            continue;
        }
        while (next < whole.size() && isSpace(whole[next]))
            ++next;
        const std::size_t skipped = whole.substr(next, longestEscape).find(c);
        offsets.push_back(skipped == std::string_view::npos ? next : next + skipped);
        next = std::min(offsets.back() + 1, whole.size());
    }
    offsets.push_back(next);
}

std::string inQuotes(std::string_view text) {
    constexpr std::size_t longest = 60;
    return "'" + printable(text.substr(0, longest)) + (text.size() > longest ? "...'" : "'");
}

} // namespace tileroll::language
