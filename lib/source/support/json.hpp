#pragma once

#include <concepts>
#include <string>
#include <string_view>
#include <vector>

namespace tileroll {

/// A JSON object, written a member at a time. It spares its users the seconds that a JSON library's header costs.
class Json {
public:
    /// Takes text, numbers, booleans, objects, and vectors of them.
    template <class Value>
    Json& add(std::string_view key, const Value& value) {
        members_ += (members_.empty() ? "" : ", ") + textOf(key) + ": " + textOf(value);
        return *this;
    }

    std::string text() const { return "{" + members_ + "}"; }

private:
    static std::string textOf(std::string_view value);
    static std::string textOf(double value);
    static std::string textOf(const Json& value) { return value.text(); }
    static std::string textOf(std::integral auto value) {
        return std::same_as<decltype(value), bool> ? (value ? "true" : "false") : std::to_string(value);
    }
    template <class Value>
    static std::string textOf(const std::vector<Value>& values) {
        std::string list;
        for (const Value& value : values)
            list += (list.empty() ? "" : ", ") + textOf(value);
        return "[" + list + "]";
    }

    std::string members_;
};

} // namespace tileroll
