#include "description/yaml.hpp"

#include "support/nearest_name.hpp"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <fmt/format.h>
#include <limits>
#include <map>
#include <set>
#include <span>
#include <sstream>
#include <utility>

namespace tileroll::language {
namespace {

std::size_t offsetOf(const Source& source, const YAML::Mark& mark) {
    return source.offsetAt(static_cast<std::size_t>(mark.line), static_cast<std::size_t>(mark.column));
}

/// Builds the tree from events, since yaml-cpp's own loader lets repeated keys pass, and aliases nest without end.
class TreeBuilder : public YAML::EventHandler {
public:
    explicit TreeBuilder(const Source& source) : source_(source) {}

    Yaml root;

    void OnDocumentStart(const YAML::Mark& mark) override {
        if (std::exchange(hasDocument_, true))
            source_.fail(offsetOf(source_, mark), "the description has already ended here; check the indentation, and "
                                                  "write one document to a file");
    }
    void OnDocumentEnd() override {}
    void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override { start(Yaml::Kind::Null, mark, {}, anchor); }
    void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  const std::string& value) override {
        start(Yaml::Kind::Text, mark, tag, anchor, value);
    }
    void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                         YAML::EmitterStyle::value) override {
        start(Yaml::Kind::List, mark, tag, anchor);
    }
    void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                    YAML::EmitterStyle::value) override {
        start(Yaml::Kind::Map, mark, tag, anchor);
    }
    void OnSequenceEnd() override { take(std::nullopt); }
    void OnMapEnd() override { take(std::nullopt); }

    void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
        const std::size_t depth = open_.size(), end = events_.size();
        std::size_t next = anchors_.at(anchor);
        do {
            if (next == end)
                source_.fail(offsetOf(source_, mark), "aliases cannot stand for a value that holds them");
            const Event event = events_[next++];
            repeatedBytes_ += 1 + (event ? event->text.size() : 0);
            if (repeatedBytes_ > maxSourceBytes)
                source_.fail(offsetOf(source_, mark), "the aliases repeat too much: the limit is 1 MiB");
            take(event);
        } while (open_.size() > depth);
    }

private:
    /// A node without its children, or nothing for the end of a list or a map.
    using Event = std::optional<Yaml>;

    void start(Yaml::Kind kind, const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
               const std::string& text = {}) {
        static const std::set<std::string> types{"str", "int", "float", "bool", "null", "seq", "map", "merge"};
        constexpr std::string_view standard = "tag:yaml.org,2002:";
        const std::string type = tag.starts_with(standard) ? tag.substr(standard.size()) : "";
        if (tag.size() > 1 && !types.contains(type))
            source_.fail(offsetOf(source_, mark), "only YAML's standard tags, such as !!int, mean something here");
        if (anchor != YAML::NullAnchor)
            anchors_[anchor] = events_.size();
        const bool isNull = kind == Yaml::Kind::Text && type == "null";
        take(Yaml{isNull ? Yaml::Kind::Null : kind, offsetOf(source_, mark), isNull ? "" : text});
    }

    void take(const Event& event) {
        if (!anchors_.empty())
            events_.push_back(event);
        if (!event)
            close();
        else if (event->kind == Yaml::Kind::Null || event->kind == Yaml::Kind::Text)
            add(*event);
        else if (std::ssize(open_) < maxNesting)
            open_.push_back(*event);
        else
            source_.fail(event->offset, fmt::format("nested too deeply: the limit is {}", maxNesting));
    }

    void close() {
        Yaml node = std::move(open_.back());
        open_.pop_back();
        std::set<std::string> seen;
        for (const Yaml& key : node.keys)
            if (!seen.insert(key.text).second)
                source_.fail(key.offset, fmt::format("the key {} is repeated", inQuotes(key.text)));
        if (seen.contains("<<"))
            merge(node, seen);
        add(std::move(node));
    }

    /// Replaces the key `<<` by the entries of its maps, but for those whose keys are `seen`.
    void merge(Yaml& map, std::set<std::string>& seen) const {
        const auto at = std::ranges::find(map.keys, "<<", &Yaml::text) - map.keys.begin();
        Yaml merged = std::move(map.children[static_cast<std::size_t>(at)]);
        map.keys.erase(map.keys.begin() + at);
        map.children.erase(map.children.begin() + at);
        for (Yaml& other : merged.kind == Yaml::Kind::List ? std::span(merged.children) : std::span(&merged, 1)) {
            expectMap(source_, other, "a map to merge");
            for (std::size_t i = 0; i < other.keys.size(); ++i) {
                if (!seen.insert(other.keys[i].text).second)
                    continue;
                map.keys.push_back(std::move(other.keys[i]));
                map.children.push_back(std::move(other.children[i]));
            }
        }
    }

    void add(Yaml node) {
        if (open_.empty()) {
            root = std::move(node);
            return;
        }
        Yaml& parent = open_.back();
        const bool isKey = parent.kind == Yaml::Kind::Map && parent.keys.size() == parent.children.size();
        if (isKey && node.kind != Yaml::Kind::Text)
            source_.fail(node.offset, "a key must be a name; YAML reads null and ~ as nothing, unless they are quoted");
        // yaml-cpp places a missing value at whatever follows it.
        if (!isKey && parent.kind == Yaml::Kind::Map && node.kind == Yaml::Kind::Null)
            node.offset = parent.keys.back().offset;
        (isKey ? parent.keys : parent.children).push_back(std::move(node));
    }

    const Source& source_;
    std::vector<Yaml> open_;
    bool hasDocument_ = false;
    /// All since the first anchor, and where each anchor's begin. An alias takes those again.
    std::vector<Event> events_;
    std::map<YAML::anchor_t, std::size_t> anchors_;
    std::size_t repeatedBytes_ = 0;
};

/// yaml-cpp does not give out the text that it decodes, so messages quote the bytes. Without a byte-order mark and
/// NULs, ASCII is the same in every encoding. In a wide one, a CR may be half of some other character.
std::string quotable(const std::string& name, std::string_view bytes) {
    requireWithinLimit(name, bytes);
    std::string text(bytes);
    if (std::erase(text, '\0') > 0)
        std::erase(text, '\r');
    return text.erase(0, text.find_first_not_of("\xef\xbb\xbf\xfe\xff"));
}

std::string adviceFor(std::string_view line, std::string_view problem) {
    const auto has = [&](char c) { return line.find(c) != std::string_view::npos; };
    if (line.substr(0, line.find_first_not_of(" \t")).find('\t') != std::string_view::npos)
        return "; indent with spaces, not tabs";
    if (line.starts_with("```"))
        return "; remove Markdown's fence";
    if (has('{') && has('[') && problem.find("flow") != std::string_view::npos)
        return "; inside braces a declaration needs quotes, as in {x: \"f32[M]\"}";
    if (has('='))
        return "; statements go under 'compute: |', all indented alike";
    return {};
}

std::optional<double> parseFloat(std::string_view text) {
    double value = 0;
    const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (text.empty() || end != text.data() + text.size())
        return std::nullopt;
    if (status == std::errc::result_out_of_range)
        return text.find("e-") != std::string_view::npos ? 0 : std::numeric_limits<double>::infinity();
    return value;
}

} // namespace

const Yaml* Yaml::find(std::string_view key) const {
    const auto found = std::ranges::find(keys, key, &Yaml::text);
    return found == keys.end() ? nullptr : &children[static_cast<std::size_t>(found - keys.begin())];
}

std::string Yaml::describe() const {
    return kind == Yaml::Kind::Text   ? inQuotes(text)
           : kind == Yaml::Kind::List ? "a list"
           : kind == Yaml::Kind::Map  ? "a map"
                                      : "nothing";
}

YamlDocument::YamlDocument(const std::string& name, std::string_view bytes) : source(name, quotable(name, bytes)) {
    // yaml-cpp 0.7 takes a lone CR for no line end, and the source has none.
    std::istringstream stream(bytes.find('\0') == std::string_view::npos ? source.text() : std::string(bytes));
    TreeBuilder builder(source);
    try {
        YAML::Parser parser(stream);
        while (parser.HandleNextDocument(builder)) {
        }
    } catch (const YAML::Exception& error) {
        const std::size_t offset = offsetOf(source, error.mark);
        const std::size_t nearby = offset - std::min(offset, source.line(offset).size() + 200);
        if (const std::size_t space = source.text().find("\xc2\xa0", nearby); space <= offset)
            source.fail(space, "not valid YAML: this is a no-break space; type a plain one");
        const std::string problem = inQuotes(error.msg);
        source.fail(offset, "not valid YAML: " + problem.substr(1, problem.size() - 2) +
                                adviceFor(source.line(offset), error.msg));
    }
    root = std::move(builder.root);
}

Yaml parseOption(std::string_view text) {
    Yaml list = YamlDocument({}, fmt::format("[{}]", text)).root;
    if (list.kind != Yaml::Kind::List || list.children.empty())
        return {};
    return list.children.size() == 1 ? std::move(list.children.front()) : std::move(list);
}

const std::string& textOf(const Source& source, const Yaml& node, std::string_view what) {
    if (node.kind != Yaml::Kind::Text)
        source.fail(node.offset, fmt::format("expected {}, not {}", what, node.describe()));
    return node.text;
}

void expectMap(const Source& source, const Yaml& node, std::string_view what) {
    if (node.kind == Yaml::Kind::Map || node.kind == Yaml::Kind::Null)
        return;
    const bool lacksSpace = node.text.find(':') != std::string::npos;
    source.fail(node.offset, fmt::format("expected {}, not {}{}", what, node.describe(),
                                         lacksSpace ? "; YAML needs a space after the colon" : ""));
}

void expectKeys(const Source& source, const Yaml& map, const std::vector<std::string>& known) {
    for (const Yaml& key : map.keys)
        if (std::ranges::count(known, key.text) == 0)
            source.fail(key.offset, "unknown key " + inQuotes(key.text) + suggestion(key.text, known));
}

std::vector<Yaml> elementsOf(const Source& source, const Yaml& node, std::string_view what) {
    if (node.kind == Yaml::Kind::List)
        return node.children;
    textOf(source, node, what);
    return {node};
}

std::optional<Scalar> parseScalar(std::string_view given) {
    std::string text;
    for (const char c : given)
        if (c != '_')
            text += static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    if (text == "true" || text == "false")
        return text == "true";
    const bool isNegative = text.starts_with('-');
    std::string_view digits = std::string_view(text).substr(isNegative || text.starts_with('+') ? 1 : 0);
    if (digits == ".inf" || digits == ".nan")
        digits.remove_prefix(1);

    const int base = digits.starts_with("0x") ? 16 : digits.starts_with("0o") ? 8 : digits.starts_with("0b") ? 2 : 10;
    std::uint64_t whole = 0;
    const char* last = digits.data() + digits.size();
    const auto [end, status] = std::from_chars(digits.data() + (base == 10 ? 0 : 2), last, whole, base);
    // Bit patterns may fill all 64 bits.
    const std::uint64_t largest = base == 10 ? (std::uint64_t{1} << 63) - (isNegative ? 0 : 1) : ~std::uint64_t{0};
    if (end == last && status == std::errc() && whole <= largest)
        return static_cast<std::int64_t>(isNegative ? 0 - whole : whole);
    const auto number = digits.starts_with('-') ? std::nullopt : parseFloat(digits);
    return number ? std::optional<Scalar>(isNegative ? -*number : *number) : std::nullopt;
}

} // namespace tileroll::language
