// One YAML document as a tree, with its aliases and merge keys written out. Every scalar is kept as text.
#pragma once

#include "description/source.hpp"

#include <tileroll/arguments.hpp>

#include <optional>

namespace tileroll::language {

struct Yaml {
    enum class Kind : std::uint8_t { Null, Text, List, Map };

    Kind kind = Kind::Null;
    std::size_t offset = 0;
    std::string text{};
    /// A list's elements, or a map's values.
    std::vector<Yaml> children{};
    /// A map's keys.
    std::vector<Yaml> keys{};

    /// Null if the map has no such key.
    const Yaml* find(std::string_view key) const;
    /// For messages: "a list", or the text in quotes.
    std::string describe() const;
};

struct YamlDocument {
    /// `bytes` are in any encoding that YAML allows.
    YamlDocument(const std::string& name, std::string_view bytes);

    /// For messages.
    Source source;
    Yaml root;
};

/// A value from a command line, where a list needs no brackets: "10, 20".
Yaml parseOption(std::string_view text);

/// Each throws unless the node is of its kind. An empty node is an empty map.
const std::string& textOf(const Source& source, const Yaml& node, std::string_view what);
void expectMap(const Source& source, const Yaml& node, std::string_view what);
void expectKeys(const Source& source, const Yaml& map, const std::vector<std::string>& known);
/// A list's elements; a text stands for a list of one.
std::vector<Yaml> elementsOf(const Source& source, const Yaml& node, std::string_view what);

/// In YAML's spelling or Python's: true, -3, 1e-3, .inf, nan.
std::optional<Scalar> parseScalar(std::string_view text);

} // namespace tileroll::language
