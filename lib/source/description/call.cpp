#include "description/call.hpp"

#include "description/source.hpp"
#include "support/nearest_name.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace tileroll::language {
namespace {

struct Parameter {
    std::vector<std::string_view> names;
    bool takesRest = false;
    bool isOptional = false;
    bool isPositional = true;
};

std::vector<std::string_view> splitAt(std::string_view text, std::string_view separators) {
    std::vector<std::string_view> words;
    for (std::size_t from = 0; (from = text.find_first_not_of(separators, from)) != std::string_view::npos;) {
        words.push_back(text.substr(from, text.find_first_of(separators, from) - from));
        from += words.back().size();
    }
    return words;
}

std::vector<Parameter> parseParameters(std::string_view text) {
    std::vector<Parameter> parameters;
    bool isPositional = true;
    for (const std::string_view word : splitAt(text, ", ")) {
        const bool isOptional = word.find('?') != std::string_view::npos;
        parameters.push_back({splitAt(word, "*|?;"), word.starts_with('*'), isOptional, isPositional});
        isPositional &= !word.ends_with(';');
    }
    return parameters;
}

std::vector<std::string> namesOf(const std::vector<Parameter>& parameters) {
    std::vector<std::string> names;
    for (const Parameter& parameter : parameters)
        names.emplace_back(parameter.names.front());
    return names;
}

const std::map<std::string_view, Function>& allFunctions() {
    static const auto functions = [] {
        std::map<std::string_view, Function> all;
        // The first row of a name wins.
        for (const auto table :
             {arithmeticFunctions, tensorFunctions, viewFunctions, reductionFunctions, scatterFunctions, orderFunctions,
              randomFunctions, windowFunctions, sequenceFunctions, composedFunctions})
            for (const Function& function : table())
                all.emplace(function.name, function);
        return all;
    }();
    return functions;
}

/// For PyTorch's functions that the language lacks.
const std::map<std::string_view, std::string_view> advice{
    {"clip", "write clamp"},
    {"concat", "write cat"},
    {"concatenate", "write cat"},
    {"copy_", "write x = value, or x[index] = value"},
    {"empty", "write zeros"},
    {"empty_like", "write zeros_like"},
    {"fill_", "write x = full_like(x, value)"},
    {"item", "values stay on the device, so use the tensor itself"},
    {"masked_select", "the size of its result would depend on the data"},
    {"nonzero", "the size of its result would depend on the data"},
    {"type", "write to(type)"},
    {"unique", "the size of its result would depend on the data"},
    {"zero_", "write x = zeros_like(x)"},
};

} // namespace

Call::Call(ir::Builder& target, std::string_view function, std::string_view text, const Written& written)
    : builder(target), unpacked(written.unpacked), function_(function) {
    const std::vector<Parameter> parameters = parseParameters(text);
    const auto usage = [&] { return fmt::format("{}({})", function, fmt::join(namesOf(parameters), ", ")); };
    auto next = written.positional.begin();
    const auto end = written.positional.end();
    for (const Parameter& parameter : parameters) {
        if (next == end || !parameter.isPositional)
            break;
        const bool takesMany = parameter.takesRest && end - next > 1;
        arguments_[parameter.names.front()] = takesMany ? objectOf(Objects(next, end)) : *next;
        next = takesMany ? end : next + 1;
    }
    if (next != end)
        throw Error(fmt::format("too many arguments without a name for {}", usage()));
    for (const auto& keyword : written.keywords) {
        const std::string& name = keyword.first;
        const auto found =
            std::ranges::find_if(parameters, [&](const Parameter& p) { return std::ranges::count(p.names, name) > 0; });
        if (found == parameters.end())
            throw Error(fmt::format("{} has no argument {}{}", function, inQuotes(name),
                                    suggestion(name, namesOf(parameters))));
        if (!arguments_.emplace(found->names.front(), keyword.second).second)
            throw Error(role(name) + " is given twice");
    }
    for (const Parameter& parameter : parameters)
        if (!parameter.isOptional && !has(parameter.names.front()))
            throw Error(fmt::format("{} needs '{}'", usage(), parameter.names.front()));
}

const Object& Call::operator[](std::string_view name) const {
    static const Object none;
    const auto found = arguments_.find(name);
    return found == arguments_.end() ? none : found->second;
}

std::string Call::role(std::string_view name) const {
    return fmt::format("'{}' of {}", name, function_);
}

Expr Call::scalar(std::string_view name, const Expr& otherwise) const {
    return has(name) ? asScalar((*this)[name], role(name)) : otherwise;
}

std::optional<ir::ElementType> Call::type(std::string_view name) const {
    return has(name) ? std::optional(asType((*this)[name], role(name))) : std::nullopt;
}

std::int64_t Call::constant(std::string_view name, std::int64_t otherwise) const {
    return has(name) ? asConstant((*this)[name], role(name)) : otherwise;
}

std::vector<std::int64_t> Call::constants(std::string_view name) const {
    std::vector<std::int64_t> values;
    if (has(name))
        for (const Object& element : elementsOf((*this)[name]))
            values.push_back(asConstant(element, role(name)));
    return values;
}

ir::Operand Call::seed() const {
    const auto* large = (*this)["seed"].as<Unsigned>();
    return large ? Expr(large->bits) : has("seed") ? operand("seed") : Expr(0);
}

bool Call::flag(std::string_view name, bool otherwise) const {
    const auto value = scalar(name, boolean(otherwise)).asInteger();
    if (!value)
        throw Error(role(name) + " must be True or False");
    return *value != 0;
}

std::string Call::choice(std::string_view name, const std::vector<std::string>& choices) const {
    if (!has(name))
        return choices.front();
    const auto* text = (*this)[name].as<std::string>();
    if (!text || std::ranges::count(choices, *text) == 0)
        throw Error(fmt::format("{} must be \"{}\", not {}", role(name), fmt::join(choices, "\" or \""),
                                describe((*this)[name])));
    return *text;
}

bool isFunction(std::string_view name) {
    return allFunctions().contains(name);
}

const Function& functionNamed(std::string_view name) {
    if (const auto found = allFunctions().find(name); found != allFunctions().end())
        return found->second;
    const std::string_view stem = name.substr(0, name.size() - (name.ends_with('_') ? 1 : 0));
    if (isFunction(stem))
        throw Error(fmt::format("{} changes a tensor in place, but names here are values; write x = x.{}(...), and "
                                "list x under 'outputs' to store it",
                                name, stem));
    if (const auto found = advice.find(advice.contains(name) ? name : stem); found != advice.end())
        throw Error(fmt::format("{} is not in the language; {}", name, found->second));
    std::vector<std::string> names;
    for (const auto& [known, function] : allFunctions())
        if (known.find('.') == std::string_view::npos && !known.starts_with('_'))
            names.emplace_back(known);
    throw Error("unknown function " + inQuotes(name) + suggestion(name, names));
}

Object callFunction(ir::Builder& builder, std::string_view name, const Written& written) {
    // PyTorch's x.where(condition, y) is where(condition, x, y).
    if (name == "where" && written.isMethod && written.positional.size() > 1) {
        Written swapped{written.positional, written.keywords};
        std::swap(swapped.positional[0], swapped.positional[1]);
        return callFunction(builder, name, swapped);
    }
    const Function& function = functionNamed(name);
    const auto run = [&](const Written& arguments) {
        return function.run(Call(builder, function.name, function.parameters, arguments));
    };
    if (function.crossesItems)
        return run(written);
    Objects operands = written.positional;
    for (const auto& [keyword, value] : written.keywords)
        operands.push_back(value);
    return perform(builder, operands, [&](const Objects& all) {
        Written arguments = written;
        auto next = all.begin();
        for (Object& value : arguments.positional)
            value = *next++;
        for (auto& [keyword, value] : arguments.keywords)
            value = *next++;
        return run(arguments);
    });
}

} // namespace tileroll::language
