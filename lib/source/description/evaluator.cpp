#include "description/evaluator.hpp"

#include "description/operators.hpp"
#include "description/sharing.hpp"
#include "support/nearest_name.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <limits>
#include <numbers>

namespace tileroll::language {
namespace {

using Kind = Syntax::Kind;

std::optional<Object> builtIn(const std::string& name) {
    if (name == "item_index")
        return Object{itemIndex(), true};
    if (name == "inf" || name == "nan" || name == "pi") {
        using Limits = std::numeric_limits<double>;
        const double value = name == "inf"   ? Limits::infinity()
                             : name == "nan" ? Limits::quiet_NaN()
                                             : std::numbers::pi;
        return objectOf(real(DataType::F64, value));
    }
    if (const auto type = parseDataType(name))
        return Object{ir::ElementType{*type}};
    return std::nullopt;
}

std::vector<std::string> builtInNames() {
    std::vector<std::string> names = typeNames();
    names.insert(names.end(), {"inf", "nan", "pi", "item_index", "float16", "float32", "float64", "bfloat16", "int32",
                               "int64", "float8_e4m3fn", "float8_e5m2"});
    return names;
}

std::vector<std::string> sortedNames(const Names& names) {
    std::vector<std::string> sorted;
    for (const auto& [name, object] : names)
        sorted.push_back(name);
    std::ranges::sort(sorted);
    return sorted;
}

} // namespace

std::string suggestionAmong(const Names& names, std::string_view name) {
    return suggestion(name, sortedNames(names));
}

Evaluator::Evaluator(ir::Builder& builder, Names& names, const Source& source)
    : builder_(builder), names_(names), source_(source), outerPlace_(builder.place) {
    if (source.hasName())
        builder_.place = [this] { return source_.place(offset_); };
}

Evaluator::~Evaluator() {
    builder_.place = outerPlace_;
}

const Object* Evaluator::find(const std::string& name) const {
    for (const Names* scope : {locals_, &names_})
        if (const auto found = scope->find(name); found != scope->end())
            return &found->second;
    return nullptr;
}

void Evaluator::countSteps(std::size_t offset, std::size_t count) {
    steps_ += count;
    if (steps_ > maxSteps)
        source_.fail(offset, fmt::format("the program is too long: the limit is {} operands and operations", maxSteps));
}

Object Evaluator::lookUp(const Syntax& name) const {
    const bool isPlain = name.kind == Kind::Name;
    if (const Object* found = isPlain ? find(name.text) : nullptr)
        return *found;
    if (const auto known = builtIn(name.text))
        return *known;
    if (isFunction(name.text) || isDefined(name))
        source_.fail(name.offset, fmt::format("{0} is a function; call it: {0}(...)", name.text));
    if (name.text == "self")
        source_.fail(name.offset, "there is no 'self'; declare what it holds under 'inputs', and use those names");
    std::string advice = isPlain ? suggestionAmong(*locals_, name.text) : "";
    if (!advice.ends_with('?') && !nearestName(name.text, builtInNames()).empty())
        advice = suggestion(name.text, builtInNames());
    if (name.text == "true" || name.text == "false")
        advice = "; Python writes True and False";
    source_.fail(name.offset, "unknown name " + inQuotes(name.text) + advice);
}

bool Evaluator::isModule(const Syntax& whole) const {
    const Syntax* node = &whole;
    while (node->kind == Kind::Attribute && (node->text == "nn" || node->text == "functional"))
        node = &node->children[0];
    if (node->kind != Kind::Name ||
        (node->text != "torch" && node->text != "F" && node->text != "math" && node->text != "nn"))
        return false;
    // F may also be a size.
    const Object* found = find(node->text);
    return !found || !found->as<ir::Tensor>();
}

bool Evaluator::isMethodCall(const Syntax& call) const {
    const Syntax& callee = call.children.front();
    return callee.kind == Kind::Attribute && !isModule(callee.children[0]);
}

const Syntax* Evaluator::nextArgument(const Syntax& call, std::size_t evaluated) {
    const Syntax& callee = call.children.front();
    if (callee.kind != Kind::Name && callee.kind != Kind::Attribute)
        source_.fail(callee.offset, "only a function's name can be called");
    const std::size_t next = evaluated + (isMethodCall(call) ? 0 : 1);
    if (next == 0)
        return &callee.children[0];
    if (next == 1 && !isDefined(callee))
        at(call.offset, [&] { functionNamed(callee.text); });
    if (next == call.children.size())
        return nullptr;
    const Syntax& argument = call.children[next];
    if (argument.kind != Kind::Keyword && call.children[next - 1].kind == Kind::Keyword)
        source_.fail(argument.offset, "an argument without a name cannot follow one with a name");
    return argument.kind == Kind::Keyword || argument.kind == Kind::Starred ? &argument.children[0] : &argument;
}

const Syntax* Evaluator::nextOperand(const Syntax& node, const Objects& operands) {
    const std::size_t next = operands.size();
    if (node.kind == Kind::Call)
        return nextArgument(node, next);
    if (node.kind == Kind::Starred)
        source_.fail(node.offset, "* can spread a tuple only into a call or another tuple");
    if (next == node.children.size() || (node.kind == Kind::Attribute && isModule(node.children[0])))
        return nullptr;
    if (node.kind == Kind::Conditional && next > 0) {
        const Expr holds = at(node.offset, [&] { return asCondition(operands[0], "the condition of 'if'"); });
        if (holds.isTrue() || holds.isFalse())
            return next == 1 ? &node.children[holds.isTrue() ? 1 : 2] : nullptr;
    }
    // What follows a false `and` may be about a value that is None.
    if (node.kind == Kind::Operator && next == 1 && (node.text == "and" || node.text == "or"))
        if (const auto* first = operands[0].as<Expr>(); first && *first == boolean(node.text == "or"))
            if (node.children[0].kind == Kind::Operator && node.children[0].text.starts_with("is"))
                return nullptr;
    const Syntax& child = node.children[next];
    return node.kind == Kind::Tuple && child.kind == Kind::Starred ? &child.children[0] : &child;
}

void Evaluator::append(const Syntax& element, const Object& value, Objects& all) const {
    if (element.kind != Kind::Starred)
        return all.push_back(value);
    if (!value.as<Tuple>())
        source_.fail(element.offset, "* spreads a tuple or a shape, not " + describe(value));
    std::ranges::copy(**value.as<Tuple>(), std::back_inserter(all));
}

Object Evaluator::combineCall(const Syntax& node, const Objects& operands, std::optional<std::int64_t> unpacked) {
    const Syntax& callee = node.children.front();
    Written written{.unpacked = unpacked, .isMethod = isMethodCall(node)};
    auto value = operands.begin();
    if (written.isMethod)
        written.positional.push_back(*value++);
    for (const Syntax& argument : std::span(node.children).subspan(1)) {
        if (argument.kind == Kind::Keyword)
            written.keywords.emplace_back(argument.text, *value++);
        else
            append(argument, *value++, written.positional);
    }
    if (isDefined(callee)) {
        try {
            return callDefined(callee.text, written);
        } catch (const PlacedError& error) {
            throw PlacedError(fmt::format("{}\n{}", error.what(), source_.describe(node.offset, "called from here")));
        }
    }
    const bool hasModule = callee.kind == Kind::Attribute && !written.isMethod;
    const std::string qualified = hasModule ? callee.children[0].text + "." + callee.text : "";
    const Object result = callFunction(builder_, isFunction(qualified) ? qualified : callee.text, written);
    return resultOfCall(builder_, callee.text, operands, result);
}

/// A list in an index picks elements, as a tensor does.
Object Evaluator::asIndex(const Syntax& node, const Object& index) {
    const auto asPicks = [&](const Object& part) {
        return part.as<Tuple>() ? at(node.offset, [&] { return callFunction(builder_, "tensor", {{part}}); }) : part;
    };
    if (node.kind != Kind::Tuple || node.text == "[")
        return node.kind == Kind::Tuple ? asPicks(index) : index;
    Objects parts = elementsOf(index);
    std::ranges::transform(parts, parts.begin(), asPicks);
    return objectOf(std::move(parts));
}

Object Evaluator::combine(const Syntax& node, const Objects& operands, std::optional<std::int64_t> unpacked) {
    switch (node.kind) {
    case Kind::Number: return {constantOf(node.number)};
    case Kind::Unsigned: return {Unsigned{std::get<std::int64_t>(node.number)}};
    case Kind::String: return {node.text};
    case Kind::Ellipsis: return {ir::Ellipsis{}};
    case Kind::Name: return lookUp(node);
    case Kind::Call: return combineCall(node, operands, unpacked);
    case Kind::Slice: return sliceOf(operands);
    case Kind::Tuple: {
        Objects elements;
        for (std::size_t i = 0; i < operands.size(); ++i)
            append(node.children[i], operands[i], elements);
        return objectOf(std::move(elements));
    }
    case Kind::Conditional:
        if (operands.size() == 2)
            return operands[1];
        return computedFrom(builder_, operands, conditional(builder_, operands[0], operands[1], operands[2]));
    case Kind::Attribute:
        if (operands.empty())
            return lookUp(node);
        return resultOfCall(builder_, node.text, operands, attribute(builder_, operands[0], node.text));
    case Kind::Subscript: {
        const Object index = asIndex(node.children[1], operands[1]);
        const Object result = at(node.offset, [&] { return subscript(builder_, operands[0], index); });
        return resultOfSubscript(builder_, operands[0], index, result);
    }
    case Kind::Operator:
        if (operands.size() < node.children.size())
            return operands[0];
        return computedFrom(builder_, operands, applyOperator(builder_, node.text, operands));
    default: return {};
    }
}

// With a stack of its own, since a chain of operators is a tree as deep as it is long.
Object Evaluator::evaluate(const Syntax& root, std::optional<std::int64_t> unpacked) {
    std::vector<std::pair<const Syntax*, Objects>> open{{&root, {}}};
    while (true) {
        const Syntax& node = *open.back().first;
        const Objects& operands = open.back().second;
        if (const Syntax* next = nextOperand(node, operands)) {
            open.emplace_back(next, Objects{});
            continue;
        }
        Object result =
            at(node.offset, [&] { return combine(node, operands, &node == &root ? unpacked : std::nullopt); });
        const auto* tuple = result.as<Tuple>();
        countSteps(node.offset, 1 + (tuple ? (*tuple)->size() : 0));
        open.pop_back();
        if (open.empty())
            return result;
        open.back().second.push_back(std::move(result));
    }
}

} // namespace tileroll::language
