#include "description/lexer.hpp"

#include <algorithm>
#include <array>
#include <fmt/format.h>

namespace tileroll::language {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t maxStringBytes = 256;
// Longest first.
constexpr std::array symbols{"..."sv, "**="sv, "//="sv, "<<="sv, ">>="sv, "**"sv, "//"sv, "<<"sv,
                             ">>"sv,  "<="sv,  ">="sv,  "=="sv,  "!="sv,  "+="sv, "-="sv, "*="sv,
                             "/="sv,  "%="sv,  "@="sv,  "&="sv,  "|="sv,  "^="sv};
constexpr std::string_view singleSymbols = "+-*/%@&|^~<>=.,:()[]";
constexpr std::array keywords{"and"sv,   "or"sv,     "not"sv,   "if"sv,  "else"sv,   "elif"sv, "for"sv,
                              "while"sv, "in"sv,     "is"sv,    "def"sv, "class"sv,  "del"sv,  "import"sv,
                              "from"sv,  "return"sv, "with"sv,  "try"sv, "assert"sv, "None"sv, "True"sv,
                              "False"sv, "lambda"sv, "raise"sv, "pass"sv};

bool isDigit(char c) {
    return c >= '0' && c <= '9';
}

/// Spaces, quotes, dashes and signs from beyond ASCII, which come with text pasted from a page.
bool isTypography(std::string_view rest) {
    constexpr std::array starts{"\xc2\xa0"sv, "\xc3\x97"sv,     "\xc3\xb7"sv,     "\xe2\x80"sv,
                                "\xe2\x88"sv, "\xe3\x80\x80"sv, "\xef\xbb\xbf"sv, "\xef\xbc"sv};
    return std::ranges::any_of(starts, [&](std::string_view start) { return rest.starts_with(start); });
}

std::size_t nameLength(std::string_view rest) {
    std::size_t length = 0;
    for (; length < rest.size(); ++length) {
        const char c = rest[length];
        const bool isLetter = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
        const bool isForeign = static_cast<unsigned char>(c) >= 0x80 && !isTypography(rest.substr(length));
        if (!isLetter && !isForeign && !(isDigit(c) && length > 0))
            break;
    }
    return length;
}

/// Takes letters too, so that "2x" is one bad number.
std::size_t numberLength(std::string_view rest) {
    const bool isHex = rest.starts_with("0x") || rest.starts_with("0X");
    bool hasPoint = false;
    std::size_t length = 0;
    for (; length < rest.size(); ++length) {
        const char c = rest[length];
        const bool signsExponent = (c == '-' || c == '+') && !isHex && (rest[length - 1] | 0x20) == 'e';
        if (c == '.' ? hasPoint : !isDigit(c) && !signsExponent && nameLength(rest.substr(length, 1)) == 0)
            break;
        hasPoint |= c == '.';
    }
    return length;
}

class Lexer {
public:
    Lexer(const Source& source, const Excerpt& excerpt) : source_(source), excerpt_(excerpt) {}

    std::vector<Token> run() {
        while (at_ < excerpt_.text.size())
            step(std::string_view(excerpt_.text).substr(at_));
        if (!brackets_.empty())
            source_.fail(brackets_.back().offset, fmt::format("this '{}' is never closed", brackets_.back().text));
        tokens_.push_back({Token::Kind::End, {}, excerpt_.offsets.back()});
        return std::move(tokens_);
    }

private:
    [[noreturn]] void fail(std::string_view message) const { source_.fail(excerpt_.offsets[at_], message); }

    void emit(Token::Kind kind, std::string_view text) {
        const bool startsLine =
            tokens_.empty() || (tokens_.back().kind == Token::Kind::EndOfStatement && tokens_.back().text == "\n");
        tokens_.push_back({kind, text, excerpt_.offsets[at_], startsLine ? std::optional(column()) : std::nullopt});
        at_ += text.size();
    }

    std::size_t column() const {
        constexpr std::size_t tabWidth = 8;
        const std::string_view before = std::string_view(excerpt_.text).substr(0, at_);
        std::size_t width = 0;
        for (const char c : before.substr(before.rfind('\n') + 1))
            width += c == '\t' ? tabWidth - width % tabWidth : 1;
        return width;
    }

    void step(std::string_view rest) {
        const char c = rest.front();
        if (c == ' ' || c == '\t' || (c == '\n' && !brackets_.empty()))
            ++at_;
        else if (rest.starts_with("\\\n"))
            at_ += 2;
        else if (c == '#')
            at_ += std::min(rest.find('\n'), rest.size());
        else if (c == '\n' || c == ';')
            emit(Token::Kind::EndOfStatement, rest.substr(0, 1));
        else if (isDigit(c) || (c == '.' && rest.size() > 1 && isDigit(rest[1])))
            emit(Token::Kind::Number, rest.substr(0, numberLength(rest)));
        else if (const std::size_t length = nameLength(rest))
            emit(Token::Kind::Name, rest.substr(0, length));
        else if (c == '"' || c == '\'')
            string(rest);
        else
            symbol(rest);
    }

    void string(std::string_view rest) {
        if (const std::string quotes(3, rest.front()); rest.starts_with(quotes)) {
            const std::size_t end = rest.find(quotes, quotes.size());
            if (end == std::string_view::npos)
                fail("this string is never closed");
            emit(Token::Kind::String, rest.substr(quotes.size(), end - quotes.size()));
            at_ += 2 * quotes.size();
            return;
        }
        const std::size_t end = rest.find_first_of(std::string{rest.front(), '\n'}, 1);
        if (end == std::string_view::npos || rest[end] == '\n')
            fail("this string is never closed");
        if (end > maxStringBytes)
            fail("this string is longer than any that a function takes");
        emit(Token::Kind::String, rest.substr(1, end - 1));
        at_ += 2;
    }

    void symbol(std::string_view rest) {
        for (const std::string_view known : symbols)
            if (rest.starts_with(known))
                return emit(Token::Kind::Symbol, known);
        const char c = rest.front();
        if (isTypography(rest))
            fail("this character only looks like a space, a quote or an operator; type it again in ASCII");
        if (singleSymbols.find(c) == std::string_view::npos)
            fail("unexpected " + inQuotes(rest.substr(0, 1)) + (c == '!' ? "; write 'not' or '~'" : ""));
        if (c == ')' || c == ']') {
            if (brackets_.empty() || brackets_.back().text != (c == ')' ? "(" : "["))
                fail(fmt::format("this '{}' has no '{}' to close", c, c == ')' ? '(' : '['));
            brackets_.pop_back();
        } else if (c == '(' || c == '[') {
            if (std::ssize(brackets_) >= maxNesting)
                fail(fmt::format("nested too deeply: the limit is {}", maxNesting));
            brackets_.push_back({Token::Kind::Symbol, rest.substr(0, 1), excerpt_.offsets[at_]});
        }
        emit(Token::Kind::Symbol, rest.substr(0, 1));
    }

    const Source& source_;
    const Excerpt& excerpt_;
    std::size_t at_ = 0;
    std::vector<Token> tokens_;
    std::vector<Token> brackets_;
};

} // namespace

std::vector<Token> tokenize(const Source& source, const Excerpt& excerpt) {
    return Lexer(source, excerpt).run();
}

bool isName(std::string_view text) {
    return !text.empty() && nameLength(text) == text.size() && !isKeyword(text);
}

bool isKeyword(std::string_view text) {
    return std::ranges::find(keywords, text) != keywords.end();
}

} // namespace tileroll::language
