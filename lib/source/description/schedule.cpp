#include "description/blocks.hpp"
#include "support/nearest_name.hpp"

#include <algorithm>
#include <bit>
#include <fmt/format.h>
#include <functional>

namespace tileroll {
namespace language {
namespace {

const std::vector<std::string> tileOrders{"strided", "blocked", "dynamic"};

/// A key's value, with what an error about it needs.
struct Entry {
    const Source& source;
    std::string_view key;
    const Yaml& value;

    [[noreturn]] void refuse(const Yaml& node, std::string_view expected) const {
        source.fail(node.offset, fmt::format("{} must be {}, not {}", key, expected, node.describe()));
    }
    template <class T>
    static std::optional<T> read(const Yaml& node) {
        const auto scalar = parseScalar(node.text);
        return scalar && std::holds_alternative<T>(*scalar) ? std::optional(std::get<T>(*scalar)) : std::nullopt;
    }

    bool truth() const {
        if (!read<bool>(value))
            refuse(value, "true or false");
        return *read<bool>(value);
    }
    int number(const Yaml& node, int lowest, int highest) const {
        const std::int64_t n = read<std::int64_t>(node).value_or(0);
        if (n < lowest || n > highest)
            refuse(node, fmt::format("a whole number from {} to {}", lowest, highest));
        return static_cast<int>(n);
    }
    int powerOfTwo(int lowest, int highest) const {
        const std::int64_t n = read<std::int64_t>(value).value_or(0);
        if (n < lowest || n > highest || !std::has_single_bit(static_cast<unsigned>(n)))
            refuse(value, fmt::format("a power of two from {} to {}", lowest, highest));
        return static_cast<int>(n);
    }
    std::int64_t threshold() const {
        if (const auto isOn = read<bool>(value))
            return *isOn ? 0 : -1;
        if (read<std::int64_t>(value).value_or(0) < 1)
            refuse(value, "true, false or a number of elements");
        return *read<std::int64_t>(value);
    }
    TileOrder tileOrder() const {
        const auto found = std::ranges::find(tileOrders, value.text);
        if (found == tileOrders.end())
            refuse(value, "strided, blocked or dynamic");
        return static_cast<TileOrder>(found - tileOrders.begin() + 1);
    }
    std::vector<std::int64_t> tile() const {
        std::vector<std::int64_t> sizes;
        for (const Yaml& size : elementsOf(source, value, "a tile's sizes, as in [64, 64]"))
            sizes.push_back(number(size, 1, 1 << 20));
        if (sizes.size() > 8)
            refuse(value, "at most 8 sizes");
        return sizes;
    }
    std::vector<std::string> texts() const {
        std::vector<std::string> all;
        for (const Yaml& element : elementsOf(source, value, "a list of strings"))
            all.push_back(textOf(source, element, "a string"));
        return all;
    }
};

std::string written(TileOrder order) {
    return order == TileOrder::Default ? "" : tileOrders[static_cast<std::size_t>(order) - 1];
}

std::string written(const std::string& text) {
    std::string quoted = "\"";
    for (const char c : text) {
        const auto byte = static_cast<unsigned char>(c);
        quoted += c == '"' || c == '\\' || byte < ' ' ? fmt::format("\\x{:02x}", byte) : std::string(1, c);
    }
    return quoted + '"';
}

std::string written(std::integral auto value) {
    return fmt::to_string(value);
}

template <class T>
std::string written(const std::vector<T>& elements) {
    std::string text;
    for (const T& element : elements)
        text += (text.empty() ? "" : ", ") + written(element);
    return "[" + text + "]";
}

struct Key {
    std::string name;
    std::function<void(Schedule&, const Entry&)> read;
    std::function<std::string(const Schedule&)> write;
};

template <class T, class Read>
Key key(const char* name, T Schedule::* member, Read read) {
    return {name, [=](Schedule& schedule, const Entry& entry) { schedule.*member = std::invoke(read, entry); },
            [=](const Schedule& schedule) { return written(schedule.*member); }};
}

const std::vector<Key>& keys() {
    static const std::vector<Key> all{
        key("persistent", &Schedule::persistent, &Entry::truth),
        key("workgroups", &Schedule::workgroups, [](const Entry& e) { return e.number(e.value, 1, INT32_MAX); }),
        key("workgroup_size", &Schedule::workgroupSize, [](const Entry& e) { return e.powerOfTwo(32, 1024); }),
        key("tile_order", &Schedule::tileOrder, &Entry::tileOrder),
        key("stream_k", &Schedule::streamK, &Entry::truth),
        key("atomics", &Schedule::atomics, &Entry::truth),
        key("tile", &Schedule::tile, &Entry::tile),
        key("vector", &Schedule::vector, [](const Entry& e) { return e.powerOfTwo(1, 64); }),
        key("registers", &Schedule::registers, [](const Entry& e) { return e.number(e.value, 1, 512); }),
        key("shared_memory", &Schedule::sharedMemory, [](const Entry& e) { return e.number(e.value, 1, 1 << 20); }),
        key("loops", &Schedule::loops, &Entry::texts),
        key("keep_trivial_loops", &Schedule::keepTrivialLoops, &Entry::truth),
        key("skip", &Schedule::skip, &Entry::texts),
        {"size_classes", [](Schedule& schedule, const Entry& e) { schedule.sizeClasses = e.threshold(); },
         [](const Schedule& schedule) { return schedule.sizeClasses < 0 ? "false" : written(schedule.sizeClasses); }},
    };
    return all;
}

void setKey(Schedule& schedule, const Entry& entry, std::size_t offset) {
    std::vector<std::string> names;
    for (const Key& known : keys()) {
        if (known.name == entry.key)
            return known.read(schedule, entry);
        names.push_back(known.name);
    }
    entry.source.fail(offset, "unknown schedule key " + inQuotes(entry.key) + suggestion(entry.key, names));
}

} // namespace

Schedule readSchedule(const Source& source, const Yaml& block) {
    expectMap(source, block, "the schedule's keys and values");
    Schedule schedule;
    for (std::size_t i = 0; i < block.keys.size(); ++i)
        setKey(schedule, {source, block.keys[i].text, block.children[i]}, block.keys[i].offset);
    return schedule;
}

} // namespace language

void Schedule::set(std::string_view key, std::string_view value) {
    language::setKey(*this, {language::Source({}, {}), key, language::parseOption(value)}, 0);
}

std::string toYaml(const Schedule& schedule) {
    std::string lines;
    for (const auto& key : language::keys())
        if (const std::string value = key.write(schedule); value != key.write({}))
            lines += fmt::format("  {}: {}\n", key.name, value);
    return lines.empty() ? "schedule: {}\n" : "schedule:\n" + lines;
}

} // namespace tileroll
