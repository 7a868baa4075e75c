// The text of a description, and errors that point into it.
#pragma once

#include <tileroll/error.hpp>

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace tileroll::language {

constexpr std::size_t maxSourceBytes = std::size_t{1} << 20;
constexpr int maxNesting = 200;

/// An Error whose message already names its place.
class PlacedError : public Error {
public:
    using Error::Error;
};

/// Throws PlacedError past `maxSourceBytes`.
void requireWithinLimit(const std::string& name, std::string_view text);

class Source {
public:
    /// Makes all line ends "\n". Messages about a source with no `name` have no place.
    Source(std::string name, std::string_view text);

    const std::string& text() const { return text_; }
    bool hasName() const { return !name_.empty(); }
    /// Both count from 0. A place beyond its line, or beyond the text, is the end of that.
    std::size_t offsetAt(std::size_t row, std::size_t column) const;
    /// "file:line:column"
    std::string place(std::size_t offset) const;
    /// The whole line around `offset`.
    std::string_view line(std::size_t offset) const;
    /// The message after its place, with the line and a caret.
    std::string describe(std::size_t offset, std::string_view message) const;
    /// Throws that as PlacedError.
    [[noreturn]] void fail(std::size_t offset, std::string_view message) const;

    /// Runs `work`, and gives this place to any Error that has none.
    template <class Work>
    auto at(std::size_t offset, Work&& work) const {
        try {
            return work();
        } catch (const PlacedError&) {
            throw;
        } catch (const Error& error) {
            fail(offset, error.what());
        }
    }

private:
    std::size_t lineNumber(std::size_t offset) const;

    std::string name_;
    std::string text_;
    std::vector<std::size_t> lineStarts_;
};

/// Text taken from a source, such as a YAML string without its quotes and indentation.
struct Excerpt {
    std::string text;
    /// Where each byte, and the end, lies in the source.
    std::vector<std::size_t> offsets;

    /// Finds the bytes of `text` in the source, from `start` on.
    Excerpt(const Source& source, std::size_t start, std::string content);
};

/// Users' text in a message: in quotes, on one line, and cut short if long.
std::string inQuotes(std::string_view text);

} // namespace tileroll::language
