#include <tileroll/builder.hpp>

#include "description/interface.hpp"
#include "description/operators.hpp"
#include "support/nearest_name.hpp"
#include "support/stack.hpp"

#include <fmt/format.h>

namespace tileroll {

using namespace language;
using Value = ProgramBuilder::Value;

struct ProgramBuilder::State {
    ir::Builder builder;
    Names names{};
    std::map<std::string, std::string> layouts{};
    std::optional<Interface> interface{};
};

struct Value::Content {
    Object object;
    /// Null for a constant.
    std::shared_ptr<ProgramBuilder::State> owner{};
};

namespace {

using Owner = std::shared_ptr<ProgramBuilder::State>;

std::shared_ptr<const Value::Content> contentOf(Object object, Owner owner = {}) {
    return std::make_shared<const Value::Content>(Value::Content{std::move(object), std::move(owner)});
}

Objects objectsOf(const std::vector<Value>& values, Owner& owner) {
    Objects objects;
    for (const Value& value : values) {
        const Owner& its = value.content().owner;
        if (its && owner && its != owner)
            throw Error("a value of one ProgramBuilder cannot be used with another");
        owner = its ? its : owner;
        objects.push_back(value.content().object);
    }
    return objects;
}

/// Runs `work` on the builder that the operands belong to.
Value derive(const std::vector<Value>& operands, const std::function<Object(ir::Builder&, const Objects&)>& work,
             Owner owner = {}) {
    const Objects objects = objectsOf(operands, owner);
    ir::Builder scratch(std::string{});
    Object result;
    withStackRoom([&] { result = work(owner ? owner->builder : scratch, objects); });
    if (!scratch.program().values.empty())
        throw Error("a tensor made from constants belongs to no program; make it with ProgramBuilder::call");
    return Value(contentOf(std::move(result), std::move(owner)));
}

Value callWith(std::string_view function, std::vector<Value> operands, const ProgramBuilder::Named& keywords,
               bool isMethod, Owner owner = {}) {
    const auto positional = std::ssize(operands);
    for (const auto& [name, value] : keywords)
        operands.push_back(value);
    const auto work = [&](ir::Builder& builder, const Objects& objects) {
        Written written{.positional = {objects.begin(), objects.begin() + positional}, .isMethod = isMethod};
        for (const auto& [name, value] : keywords)
            written.keywords.emplace_back(name, value.content().object);
        return callFunction(builder, function, written);
    };
    return derive(operands, work, std::move(owner));
}

/// The declarations as lines of one source, so that messages can point into them.
void declare(ProgramBuilder::State& state, const ProgramBuilder::Texts& inputs) {
    std::string text;
    std::vector<std::size_t> starts;
    for (const auto& [name, declaration] : inputs) {
        starts.push_back(text.size());
        text += fmt::format("{}: {}\n", name, declaration);
    }
    const Source source(state.builder.program().name, text);
    std::vector<InputText> parsed;
    for (const auto& [name, declaration] : inputs) {
        const std::size_t start = starts[parsed.size()];
        parsed.push_back({{name, start}, parseDeclaration(source, {source, start + name.size() + 2, declaration})});
        if (const auto tag = state.layouts.extract(name))
            parsed.back().layout = {tag.mapped(), start};
    }
    state.interface.emplace(state.builder, state.names, source, parsed);
}

} // namespace

ProgramBuilder::ProgramBuilder(std::string name, const Texts& inputs, const Texts& layouts)
    : state_(std::make_shared<State>(State{ir::Builder(name.empty() ? "kernel" : std::move(name))})) {
    for (const auto& [tensor, tag] : layouts)
        if (!state_->layouts.emplace(tensor, tag).second)
            throw Error(fmt::format("the layout of {} is repeated", inQuotes(tensor)));
    withStackRoom([&] { declare(*state_, inputs); });
}

Value ProgramBuilder::operator[](std::string_view expression) const {
    const auto work = [&](ir::Builder& builder, const Objects&) {
        const Source source(builder.program().name, expression);
        return Evaluator(builder, state_->names, source).evaluate(parseExpression(source, {source, 0, source.text()}));
    };
    return derive({}, work, state_);
}

Value ProgramBuilder::call(std::string_view function, const std::vector<Value>& arguments,
                           const Named& keywords) const {
    return callWith(function, arguments, keywords, false, state_);
}

Value ProgramBuilder::call(std::string_view function, const std::vector<Value>& arguments) const {
    return call(function, arguments, {});
}

Program ProgramBuilder::build(const Named& outputs, const Schedule& schedule) const {
    if (outputs.empty())
        throw Error("a program needs an output");
    auto program = std::make_shared<ir::Program>();
    withStackRoom([&] {
        auto [builder, names, layouts, interface] = *state_;
        Owner owner = state_;
        std::vector<std::string> stored;
        for (const auto& [name, value] : outputs) {
            const Object result = objectsOf({value}, owner).front();
            std::optional<ir::Layout> layout;
            if (const auto tag = layouts.extract(name); tag && result.as<ir::Tensor>())
                layout.emplace(tag.mapped(), result.as<ir::Tensor>()->shape);
            interface->addOutput(builder, name, result, layout);
            stored.push_back(name);
        }
        for (const auto& [name, tag] : layouts)
            throw Error(inQuotes(name) + " has a layout, but is not an input or an output" + suggestion(name, stored));
        *program = builder.finish();
    });
    program->schedule = schedule;
    return Program(std::move(program));
}

Value::Value() : content_(contentOf({})) {}
Value::Value(Scalar number) : content_(contentOf({constantOf(number)})) {}
Value::Value(DataType type) : content_(contentOf({ir::ElementType{type}})) {}
Value::Value(const char* text) : content_(contentOf({std::string(text)})) {}

Value Value::tuple(const std::vector<Value>& elements) {
    return derive(elements, [](ir::Builder&, const Objects& objects) { return objectOf(objects); });
}

Value Value::slice(const Value& start, const Value& stop, const Value& step) {
    return derive({start, stop, step}, [](ir::Builder&, const Objects& parts) { return sliceOf(parts); });
}

Value Value::ellipsis() {
    return Value(contentOf({ir::Ellipsis{}}));
}

Value Value::call(std::string_view function, const std::vector<Value>& arguments, const Named& keywords) const {
    std::vector<Value> operands = arguments;
    operands.insert(operands.begin(), *this);
    return callWith(function, std::move(operands), keywords, true);
}

Value Value::attribute(std::string_view name) const {
    return derive({*this},
                  [&](ir::Builder& builder, const Objects& x) { return language::attribute(builder, x[0], name); });
}

Value Value::operator[](const Value& index) const {
    return derive({*this, index},
                  [](ir::Builder& builder, const Objects& x) { return subscript(builder, x[0], x[1]); });
}

Value Value::with(const Value& index, const Value& value) const {
    return derive({*this, index, value},
                  [](ir::Builder& builder, const Objects& x) { return withItem(builder, x[0], x[1], x[2]); });
}

Value Value::apply(std::string_view sign, const std::vector<Value>& operands) {
    return derive(operands, [&](ir::Builder& builder, const Objects& x) { return applyOperator(builder, sign, x); });
}

} // namespace tileroll
