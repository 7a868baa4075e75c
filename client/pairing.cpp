#include "pairing.hpp"

#include "io/file.hpp"

#include <tileroll/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>

namespace tileroll::client {
namespace {

using Names = std::vector<std::string>;

/// Without the start and the end that all of them share.
Names distinguishingParts(Names names) {
    for (int side = 0; side < 2 && !names.empty(); ++side) {
        std::size_t shared = names.front().size();
        for (const std::string& name : names)
            shared = std::min<std::size_t>(shared, std::ranges::mismatch(name, names.front()).in1 - name.begin());
        for (std::string& name : names)
            std::ranges::reverse(name.erase(0, shared));
    }
    return names;
}

std::optional<std::vector<std::size_t>> match(const Names& names, const Names& model) {
    std::multimap<std::string, std::size_t> unpaired;
    for (const std::string& part : distinguishingParts(names))
        unpaired.emplace(part, unpaired.size());
    std::vector<std::size_t> partners;
    for (const std::string& part : distinguishingParts(model)) {
        const auto found = unpaired.lower_bound(part);
        if (found == unpaired.end() || found->first != part)
            return std::nullopt;
        const std::string &one = names[found->second], &other = model[partners.size()];
        if (one.find(other) == std::string::npos && other.find(one) == std::string::npos)
            return std::nullopt;
        partners.push_back(found->second);
        unpaired.erase(found);
    }
    return unpaired.empty() ? std::optional(partners) : std::nullopt;
}

void requireAllOf(const NamedList& model, const NamedList& list) {
    std::multiset<std::string> left(list.names.begin(), list.names.end());
    for (const std::string& name : model.names)
        if (!left.extract(name))
            throw Error(fmt::format("--input pairs lists by their tensors' names, and '{}' has {} {} that '{}' lacks",
                                    model.input, std::ranges::count(list.names, name) > 0 ? "another" : "a tensor",
                                    excerpt(name), list.input));
}

} // namespace

bool hasOwnNames(const NamedList& list) {
    const auto isNumbered = [&](std::string_view name) {
        return name.starts_with(list.input) &&
               name.find_first_not_of("._0123456789", list.input.size()) == std::string_view::npos;
    };
    return std::ranges::count(list.names, "") == 0 && !std::ranges::all_of(list.names, isNumbered);
}

std::vector<std::size_t> partnersIn(const NamedList& list, const NamedList& model) {
    if (list.names.size() == 1 && model.names.size() == 1)
        return {0};
    std::optional<std::vector<std::size_t>> partners = match(list.names, model.names);
    if (!partners) {
        requireAllOf(model, list);
        requireAllOf(list, model);
    }
    return std::move(partners).value();
}

} // namespace tileroll::client
