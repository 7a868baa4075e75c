// The evaluator's statements: assignments, loops and functions.
#include "description/evaluator.hpp"

#include "description/operators.hpp"
#include "description/sharing.hpp"
#include "support/nearest_name.hpp"
#include "support/stack.hpp"

#include <tileroll/error.hpp>

#include <algorithm>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <optional>
#include <set>
#include <utility>

namespace tileroll::language {

std::optional<Object> Evaluator::run(const Syntax& statement) {
    if (stackIsLow())
        return onNewStack([&] { return run(statement); });
    const std::vector<Syntax>& parts = statement.children;
    switch (statement.kind) {
    case Syntax::Kind::Update: {
        const Objects operands{evaluate(parts[0]), evaluate(parts[1])};
        const Object value = at(statement.offset, [&] {
            return computedFrom(builder_, operands, update(builder_, statement.text, operands[0], operands[1]));
        });
        assign(parts[0], value, true);
        break;
    }
    case Syntax::Kind::Assignment: {
        const bool unpacks = parts[0].kind == Syntax::Kind::Tuple;
        const Object value =
            evaluate(parts.back(), unpacks ? std::optional(std::ssize(parts[0].children)) : std::nullopt);
        for (const Syntax& target : std::span(parts).first(parts.size() - 1))
            assign(target, value);
        break;
    }
    case Syntax::Kind::Block:
        for (const Syntax& part : parts)
            if (std::optional<Object> result = run(part))
                return result;
        break;
    case Syntax::Kind::If: {
        const Object condition = evaluate(parts[0]);
        const Expr holds = at(parts[0].offset, [&] { return asCondition(condition, "the condition of 'if'"); });
        if (!holds.isTrue() && !holds.isFalse())
            source_.fail(statement.offset, "an 'if' statement needs a constant condition; write 'a if c else b'");
        return run(parts[holds.isTrue() ? 1 : 2]);
    }
    case Syntax::Kind::For: return runLoop(statement);
    case Syntax::Kind::Return: return evaluate(parts[0]);
    case Syntax::Kind::Definition: define(statement); break;
    default: evaluate(statement); source_.fail(statement.offset, "this value is never used; assign it to a name");
    }
    return std::nullopt;
}

std::optional<Object> Evaluator::runLoop(const Syntax& loop) {
    const Object values = evaluate(loop.children[1]);
    if (!values.as<Tuple>())
        source_.fail(loop.children[1].offset,
                     values.isList
                         ? "compute is written for one item, and runs for every item of the inputs declared as 'list'"
                         : "a loop is written out, so it runs over range(constants) or a tuple, not " +
                               describe(values));
    for (const Object& value : **values.as<Tuple>()) {
        countSteps(loop.offset, 1);
        assign(loop.children[0], value);
        if (std::optional<Object> result = run(loop.children[2]))
            return result;
    }
    return std::nullopt;
}

void Evaluator::define(const Syntax& definition) {
    Defined function{&definition};
    std::set<std::string> seen;
    for (const Syntax& parameter : std::span(definition.children).first(definition.children.size() - 1)) {
        if (!seen.insert(parameter.text).second)
            source_.fail(parameter.offset, fmt::format("the parameter {} is repeated", inQuotes(parameter.text)));
        if (parameter.kind == Syntax::Kind::Keyword)
            function.defaults[parameter.text] = evaluate(parameter.children[0]);
        else if (!function.defaults.empty())
            source_.fail(parameter.offset, "a parameter without a default cannot follow one with a default");
    }
    defined_.insert_or_assign(definition.text, std::move(function));
}

bool Evaluator::isDefined(const Syntax& callee) const {
    return callee.kind == Syntax::Kind::Name && defined_.contains(callee.text);
}

Names Evaluator::bindArguments(const Defined& function, const Written& written) {
    std::vector<std::string> parameters;
    for (const Syntax& parameter : function.syntax->children)
        if (parameter.kind != Syntax::Kind::Block)
            parameters.push_back(parameter.text);
    const std::string& name = function.syntax->text;
    const auto usage = [&] { return fmt::format("{}({})", name, fmt::join(parameters, ", ")); };
    if (written.positional.size() > parameters.size())
        throw Error("too many arguments without a name for " + usage());
    Names arguments;
    for (const Object& value : written.positional)
        arguments.emplace(parameters[arguments.size()], value);
    for (const auto& [keyword, value] : written.keywords) {
        if (std::ranges::count(parameters, keyword) == 0)
            throw Error(
                fmt::format("{} has no argument {}{}", name, inQuotes(keyword), suggestion(keyword, parameters)));
        if (!arguments.emplace(keyword, value).second)
            throw Error(fmt::format("'{}' of {} is given twice", keyword, name));
    }
    arguments.insert(function.defaults.begin(), function.defaults.end());
    for (const std::string& parameter : parameters)
        if (!arguments.contains(parameter))
            throw Error(fmt::format("{} needs '{}'", usage(), parameter));
    return arguments;
}

Object Evaluator::callDefined(const std::string& name, const Written& written) {
    Defined& function = defined_.at(name);
    if (function.isRunning)
        throw Error(
            fmt::format("{} is recursive, but a function is written out where it is called; use a 'for' loop", name));
    Names locals = bindArguments(function, written);
    countSteps(offset_, locals.size());
    // An error ends the whole evaluation, so nothing needs restoring after one.
    function.isRunning = true;
    Names* const outer = std::exchange(locals_, &locals);
    const std::optional<Object> result = run(function.syntax->children.back());
    locals_ = outer;
    function.isRunning = false;
    if (!result)
        source_.fail(function.syntax->offset,
                     fmt::format("{} ends without a 'return'; it can change no tensor, so return the new one", name));
    return *result;
}

void Evaluator::assign(const Syntax& whole, Object value, bool isInPlace) {
    const Syntax* target = &whole;
    for (; target->kind == Syntax::Kind::Subscript; target = &target->children[0], isInPlace = true) {
        const Object old = evaluate(target->children[0]);
        const Object index = asIndex(target->children[1], evaluate(target->children[1]));
        value = at(target->offset,
                   [&] { return computedFrom(builder_, {old, index, value}, withItem(builder_, old, index, value)); });
    }
    if (target->kind == Syntax::Kind::Tuple)
        return unpack(*target, value);
    if (target->kind != Syntax::Kind::Name)
        source_.fail(target->offset, "only a name, names with commas, or name[index] can be assigned to");
    if (const auto* tensor = value.as<ir::Tensor>())
        builder_.name(*tensor, target->text);
    const Object* old = find(target->text);
    if (isInPlace && old && old->as<ir::Tensor>())
        value.alias = at(target->offset, [&] { return old->alias.afterWrite(builder_, target->text); });
    (*locals_)[target->text] = std::move(value);
}

void Evaluator::unpack(const Syntax& targets, const Object& value) {
    const std::int64_t count = std::ssize(targets.children);
    const Objects elements = at(targets.offset, [&] {
        if (value.as<ir::Tensor>())
            return elementsOf(
                partsOf(value, callFunction(builder_, "unbind", {.positional = {value}, .unpacked = count})));
        const Objects all = elementsOf(value);
        for (const Object& element : all)
            if (element.as<Axis>())
                throw Error(fmt::format("cannot unpack {}, which stands for any number of axes", describe(element)));
        if (!value.as<Tuple>() || std::ssize(all) != count)
            throw Error(fmt::format("cannot unpack {} into {} names", describe(value), count));
        return all;
    });
    for (std::size_t i = 0; i < elements.size(); ++i)
        assign(targets.children[i], elements[i]);
}

} // namespace tileroll::language
