#include "description/parser.hpp"

#include "support/stack.hpp"

#include "description/lexer.hpp"
#include "description/yaml.hpp"
#include "support/nearest_name.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <fmt/format.h>
#include <map>

namespace tileroll::language {
namespace {

using Kind = Syntax::Kind;

/// The longest chain of operators or method calls in one expression.
constexpr int maxHeight = 10'000;

enum Precedence { Or = 1, And, Not, Comparison, BitOr, BitXor, BitAnd, Shift, Sum, Term, Sign, Power };

const std::map<std::string_view, int> precedences{
    {"or", Or},         {"and", And},       {"<", Comparison},  {"<=", Comparison}, {">", Comparison},
    {">=", Comparison}, {"==", Comparison}, {"!=", Comparison}, {"is", Comparison}, {"|", BitOr},
    {"^", BitXor},      {"&", BitAnd},      {"<<", Shift},      {">>", Shift},      {"+", Sum},
    {"-", Sum},         {"*", Term},        {"/", Term},        {"//", Term},       {"%", Term},
    {"@", Term},        {"**", Power},
};

/// What to write instead of Python that is outside the subset.
std::string_view adviceOn(std::string_view keyword) {
    if (keyword == "for")
        return "there are no comprehensions, but a 'for' statement can run over range(constants) or a tuple";
    if (keyword == "while")
        return "a loop is written out, so it must be a 'for' over range(constants) or a tuple";
    if (keyword == "if" || keyword == "elif" || keyword == "else")
        return "check the indentation; in an expression, write 'a if c else b' or where(c, a, b)";
    if (keyword == "import" || keyword == "from")
        return "remove the line, since torch., F. and math. are always known";
    if (keyword == "def" || keyword == "class" || keyword == "lambda")
        return "define a function with 'def', at the top level of compute";
    if (keyword == "return")
        return "assign the result to a name, and list that under 'outputs'";
    if (keyword == "in")
        return "compare with ==";
    return "compute holds only assignments, 'def', 'for' and 'if'";
}

std::string lowered(std::string_view text) {
    std::string result(text);
    for (char& c : result)
        c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    return result;
}

class Parser {
public:
    Parser(const Source& source, const Excerpt& excerpt) : source_(source), tokens_(tokenize(source, excerpt)) {}

    std::vector<Syntax> statements() {
        std::vector<Syntax> all;
        for (skipBlankLines(); next().kind != Token::Kind::End; skipBlankLines())
            addStatement(all);
        return all;
    }

    Syntax wholeExpression() {
        Syntax result = tuple();
        expectEnd("the end of the expression");
        return result;
    }

    Declaration declaration() {
        Declaration result{next().offset};
        result.isList = lowered(next().text) == "list";
        at_ += result.isList ? 1 : 0;
        const Token first = next();
        do
            result.types.push_back(type(result.types));
        while (accept("|"));
        if (accept("[")) {
            result.sizes = elements("]", &Parser::starred);
        } else {
            const std::string name = lowered(first.text);
            if (result.types.size() > 1 || (name != "float" && name != "int" && name != "bool"))
                source_.fail(first.offset, fmt::format("a tensor needs a shape, as in {0}[N] or {0}[]; a scalar is "
                                                       "float, int or bool",
                                                       first.text));
            result.types = {name == "float" ? DataType::F64 : name == "int" ? DataType::I64 : DataType::Bool};
            if (accept("="))
                result.defaultValue = expression();
        }
        expectEnd("the end of the declaration");
        return result;
    }

private:
    const Token& next(std::size_t ahead = 0) const { return tokens_[std::min(at_ + ahead, tokens_.size() - 1)]; }
    bool sees(std::string_view text, std::size_t ahead = 0) const {
        return next(ahead).kind != Token::Kind::String && next(ahead).text == text;
    }
    bool accept(std::string_view text) { return sees(text) && ++at_; }
    bool endsStatement() const { return next().kind >= Token::Kind::EndOfStatement; }

    void skipBlankLines() {
        while (next().kind == Token::Kind::EndOfStatement)
            ++at_;
    }

    void expectEnd(std::string_view what) {
        skipBlankLines();
        if (next().kind != Token::Kind::End)
            unexpected(what);
    }

    [[noreturn]] void unexpected(std::string_view expected) const {
        const Token& token = next();
        if (token.kind == Token::Kind::Name && isKeyword(token.text) && !precedences.contains(token.text) &&
            std::islower(token.text.front()) && token.text != "not")
            source_.fail(token.offset, fmt::format("'{}' is not supported here; {}", token.text, adviceOn(token.text)));
        source_.fail(token.offset, fmt::format("expected {}, not {}", expected,
                                               endsStatement() ? "the end of the line" : inQuotes(token.text)));
    }

    Syntax node(Kind kind, std::size_t offset, std::string_view text, std::vector<Syntax> children) const {
        Syntax result{kind, offset, std::string(text), std::move(children)};
        for (const Syntax& child : result.children)
            result.height = std::max(result.height, child.height + 1);
        if (result.height > maxHeight)
            source_.fail(offset, fmt::format("a chain of more than {} operations; use several statements", maxHeight));
        return result;
    }

    /// An initializer list would copy them.
    template <class... Children>
    static std::vector<Syntax> moved(Children&&... children) {
        std::vector<Syntax> all;
        (all.push_back(std::forward<Children>(children)), ...);
        return all;
    }

    DataType type(const std::vector<DataType>& earlier) {
        if (next().kind != Token::Kind::Name)
            unexpected("a type such as f32[N], float, int or bool");
        const Token& token = tokens_[at_++];
        const auto known = parseDataType(token.text);
        if (!known)
            source_.fail(token.offset, "unknown type " + inQuotes(token.text) + suggestion(token.text, typeNames()));
        if (std::ranges::count(earlier, *known) > 0)
            source_.fail(token.offset, fmt::format("the type {} is repeated", nameOf(*known)));
        return *known;
    }

    void expect(std::string_view text) {
        if (!accept(text))
            unexpected(fmt::format("'{}'", text));
    }

    Token name() {
        if (next().kind != Token::Kind::Name || isKeyword(next().text))
            unexpected("a name");
        return tokens_[at_++];
    }

    void addStatement(std::vector<Syntax>& all) {
        const Token first = next();
        if (first.indent && sees("def") && blocks_ == 0)
            return all.push_back(definition());
        if (first.indent && sees("for"))
            return all.push_back(loop());
        if (first.indent && sees("if"))
            return all.push_back(branches());
        if (isInFunction_ && accept("return"))
            all.push_back(node(Kind::Return, first.offset, {}, moved(tuple())));
        else if (first.kind == Token::Kind::String && next(1).kind >= Token::Kind::EndOfStatement)
            ++at_; // a docstring
        else if (!accept("pass"))
            all.push_back(statement());
        if (!endsStatement())
            unexpected("the end of the statement");
    }

    /// What follows the colon of `header`: the rest of its line, or the lines that are indented further.
    Syntax block(const Token& header) {
        expect(":");
        if (++blocks_ > maxNesting)
            source_.fail(header.offset, fmt::format("nested too deeply: the limit is {}", maxNesting));
        skipBlankLines();
        const std::optional<std::size_t> indent = next().indent;
        const auto goesOn = [&] {
            return next().kind != Token::Kind::End && (!next().indent || next().indent > header.indent);
        };
        if (!goesOn())
            source_.fail(header.offset, fmt::format("expected an indented block after this '{}'", header.text));
        std::vector<Syntax> all;
        for (; goesOn(); skipBlankLines()) {
            if (next().indent && next().indent != indent)
                source_.fail(next().offset, "this line is indented otherwise than the first of its block");
            addStatement(all);
        }
        --blocks_;
        return node(Kind::Block, header.offset, {}, std::move(all));
    }

    Syntax parameter() {
        const Token given = name();
        if (accept(":"))
            expression(); // an annotation
        return accept("=") ? node(Kind::Keyword, given.offset, given.text, moved(expression()))
                           : node(Kind::Name, given.offset, given.text, {});
    }

    Syntax definition() {
        const Token header = tokens_[at_++];
        const Token function = name();
        expect("(");
        std::vector<Syntax> parts = elements(")", &Parser::parameter);
        if (accept("-")) {
            expect(">");
            expression();
        }
        isInFunction_ = true;
        parts.push_back(block(header));
        isInFunction_ = false;
        return node(Kind::Definition, function.offset, function.text, std::move(parts));
    }

    Syntax loop() {
        const Token header = tokens_[at_++];
        std::vector<Syntax> parts = moved(tuple());
        expect("in");
        parts.push_back(tuple());
        parts.push_back(block(header));
        return node(Kind::For, header.offset, {}, std::move(parts));
    }

    Syntax branches() {
        const Token header = tokens_[at_++];
        std::vector<Syntax> parts = moved(expression());
        parts.push_back(block(header));
        const bool continues = next().indent == header.indent;
        if (continues && sees("elif"))
            parts.push_back(nested([&] { return branches(); }));
        else if (continues && sees("else"))
            parts.push_back(block(tokens_[at_++]));
        else
            parts.push_back({Kind::Block, header.offset});
        return node(Kind::If, header.offset, {}, std::move(parts));
    }

    Syntax statement() {
        std::vector<Syntax> parts = moved(tuple());
        const Token sign = next();
        if (sign.kind == Token::Kind::Symbol && sign.text.size() > 1 && sign.text.ends_with('=')) {
            ++at_;
            parts.push_back(tuple());
            return node(Kind::Update, sign.offset, sign.text.substr(0, sign.text.size() - 1), std::move(parts));
        }
        while (accept("="))
            parts.push_back(tuple());
        return parts.size() == 1 ? std::move(parts.front()) : node(Kind::Assignment, sign.offset, {}, std::move(parts));
    }

    /// One expression, or several with commas and no brackets.
    Syntax tuple() {
        const std::size_t offset = next().offset;
        std::vector<Syntax> parts = moved(starred());
        if (!sees(","))
            return std::move(parts.front());
        while (accept(",") && !endsStatement() && !sees("=") && !sees(")"))
            parts.push_back(starred());
        return node(Kind::Tuple, offset, {}, std::move(parts));
    }

    std::vector<Syntax> elements(std::string_view closing, Syntax (Parser::*element)()) {
        std::vector<Syntax> all;
        while (!accept(closing)) {
            all.push_back((this->*element)());
            if (!accept(",") && !sees(closing))
                unexpected(fmt::format("',' or '{}'", closing));
        }
        return all;
    }

    Syntax starred() {
        const std::size_t offset = next().offset;
        return accept("*") ? node(Kind::Starred, offset, {}, moved(expression())) : expression();
    }

    Syntax argument() {
        if (next().kind != Token::Kind::Name || !sees("=", 1))
            return starred();
        const Token name = next();
        at_ += 2;
        return node(Kind::Keyword, name.offset, name.text, moved(expression()));
    }

    Syntax subscript() {
        const std::size_t offset = next().offset;
        const auto part = [&] { return sees(":") || sees(",") || sees("]") ? Syntax{Kind::None, offset} : starred(); };
        if (sees(","))
            unexpected("an index");
        std::vector<Syntax> parts = moved(part());
        while (parts.size() < 3 && accept(":"))
            parts.push_back(part());
        if (parts.size() == 1)
            return std::move(parts.front());
        parts.resize(3, {Kind::None, offset});
        return node(Kind::Slice, offset, {}, std::move(parts));
    }

    /// Bounds the parser's own recursion, where no bracket does.
    template <class Parse>
    Syntax nested(Parse parse) {
        if (stackIsLow())
            return onNewStack([&] { return nested(parse); });
        if (++depth_ > maxHeight)
            source_.fail(next().offset,
                         fmt::format("a chain of more than {} operations; use several statements", maxHeight));
        Syntax result = parse();
        --depth_;
        return result;
    }

    Syntax expression() {
        Syntax value = operation(Or);
        const std::size_t offset = next().offset;
        if (!accept("if"))
            return value;
        Syntax condition = operation(Or);
        if (!accept("else"))
            unexpected("'else'");
        Syntax otherwise = nested([&] { return expression(); });
        return node(Kind::Conditional, offset, {}, moved(std::move(condition), std::move(value), std::move(otherwise)));
    }

    int nextPrecedence() const {
        const auto found = precedences.find(next().text);
        return found == precedences.end() || next().kind == Token::Kind::String ? 0 : found->second;
    }

    /// Operators that bind at least as tightly as `lowest`.
    Syntax operation(int lowest) {
        Syntax left = prefixed(lowest);
        for (int precedence = 0; (precedence = nextPrecedence()) >= lowest;) {
            Token sign = tokens_[at_++];
            if (sign.text == "is" && accept("not"))
                sign.text = "is not";
            Syntax right = nested([&] { return operation(precedence == Power ? Sign : precedence + 1); });
            if (precedence == Comparison && nextPrecedence() == Comparison)
                source_.fail(next().offset, "comparisons do not chain, and & binds tighter than they do; write "
                                            "(a < b) & (b < c)");
            left = node(Kind::Operator, sign.offset, sign.text, moved(std::move(left), std::move(right)));
        }
        return left;
    }

    Syntax prefixed(int lowest) {
        const Token sign = next();
        const bool isNot = lowest <= Not && accept("not");
        // The lowest integer has no positive counterpart.
        if (!isNot && sees("-") && sees("9223372036854775808", 1) && !sees("**", 2)) {
            at_ += 2;
            return {.kind = Kind::Number, .offset = sign.offset, .number = INT64_MIN};
        }
        if (!isNot && !accept("-") && !accept("+") && !accept("~"))
            return suffixed();
        return node(Kind::Operator, sign.offset, sign.text,
                    moved(nested([&] { return operation(isNot ? Not : Sign); })));
    }

    Syntax suffixed() {
        Syntax value = atom();
        while (true) {
            const std::size_t offset = next().offset;
            if (accept(".")) {
                if (next().kind != Token::Kind::Name)
                    unexpected("a name after '.'");
                const Token name = tokens_[at_++];
                value = node(Kind::Attribute, name.offset, name.text, moved(std::move(value)));
            } else if (accept("(")) {
                const std::size_t callee = value.offset;
                std::vector<Syntax> parts = elements(")", &Parser::argument);
                parts.insert(parts.begin(), std::move(value));
                value = node(Kind::Call, callee, {}, std::move(parts));
            } else if (accept("[")) {
                if (sees("]"))
                    unexpected("an index");
                std::vector<Syntax> parts = elements("]", &Parser::subscript);
                const bool isSingle = parts.size() == 1 && parts.front().kind != Kind::Starred;
                Syntax index = isSingle ? std::move(parts.front()) : node(Kind::Tuple, offset, {}, std::move(parts));
                value = node(Kind::Subscript, offset, {}, moved(std::move(value), std::move(index)));
            } else {
                return value;
            }
        }
    }

    Syntax number() {
        const Token token = tokens_[at_++];
        if (const auto bits = parseUnsigned(token.text))
            return {.kind = Kind::Unsigned, .offset = token.offset, .number = *bits};
        const auto value = parseScalar(token.text);
        if (!value)
            source_.fail(token.offset, inQuotes(token.text) + " is not a number");
        if (std::holds_alternative<double>(*value) && token.text.find_first_of(".eE") == std::string_view::npos)
            source_.fail(token.offset, "this integer needs more than 64 bits; write it as a float, or in hexadecimal");
        return {.kind = Kind::Number, .offset = token.offset, .number = *value};
    }

    Syntax atom() {
        const Token token = next();
        if (token.kind == Token::Kind::Number)
            return number();
        if (token.kind == Token::Kind::String || (token.kind == Token::Kind::Name && !isKeyword(token.text))) {
            ++at_;
            return {token.kind == Token::Kind::Name ? Kind::Name : Kind::String, token.offset, std::string(token.text)};
        }
        if (accept("True") || accept("False"))
            return {.kind = Kind::Number, .offset = token.offset, .number = token.text == "True"};
        if (accept("None") || accept("..."))
            return {token.text == "None" ? Kind::None : Kind::Ellipsis, token.offset};
        if (accept("["))
            return node(Kind::Tuple, token.offset, "[", elements("]", &Parser::starred));
        if (!accept("("))
            unexpected("a value");
        Syntax inner = sees(")") ? Syntax{Kind::Tuple, token.offset} : tuple();
        if (!accept(")"))
            unexpected("')'");
        return inner;
    }

    const Source& source_;
    std::vector<Token> tokens_;
    std::size_t at_ = 0;
    int depth_ = 0;
    int blocks_ = 0;
    bool isInFunction_ = false;
};

} // namespace

std::vector<Syntax> parseStatements(const Source& source, const Excerpt& excerpt) {
    return Parser(source, excerpt).statements();
}

Syntax parseExpression(const Source& source, const Excerpt& excerpt) {
    return Parser(source, excerpt).wholeExpression();
}

Declaration parseDeclaration(const Source& source, const Excerpt& excerpt) {
    return Parser(source, excerpt).declaration();
}

std::optional<std::int64_t> parseUnsigned(std::string_view text) {
    std::string digits(text);
    std::erase(digits, '_');
    std::uint64_t value = 0;
    const auto [end, status] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
    const bool fits = end == digits.data() + digits.size() && status == std::errc() && value > INT64_MAX;
    return fits ? std::optional(static_cast<std::int64_t>(value)) : std::nullopt;
}

const std::vector<std::string>& typeNames() {
    static const std::vector<std::string> names = [] {
        std::vector<std::string> all{"float", "int"};
        for (int type = 0; type <= static_cast<int>(DataType::F8E5M2FNUZ); ++type)
            all.emplace_back(nameOf(static_cast<DataType>(type)));
        return all;
    }();
    return names;
}

} // namespace tileroll::language
