#include "description/interface.hpp"

#include "description/lexer.hpp"
#include "program/scalar.hpp"
#include "program/views.hpp"
#include "support/stack.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace tileroll::language {
namespace {

using Kind = Syntax::Kind;

constexpr std::size_t maxArguments = 4096;
constexpr std::size_t maxNameBytes = 256;

struct Symbol {
    bool isStar;
    /// Where it first appears in the shape of a tensor that is not a list.
    std::optional<std::size_t> shared{};
    std::size_t offset = 0;
};
using Symbols = std::map<std::string, Symbol>;

void checkName(std::string_view name) {
    if (name.size() > maxNameBytes)
        throw Error(fmt::format("the name {} is longer than {} bytes", inQuotes(name), maxNameBytes));
    if (!isName(name))
        throw Error(inQuotes(name) + (isKeyword(name)
                                          ? " is a word of Python, and cannot be a name"
                                          : " cannot be a name: use letters, digits and _, a digit not first"));
}

void findSymbols(const Source& source, const Syntax& size, bool isList, bool isWholeAxis, Symbols& symbols) {
    if (stackIsLow())
        return onNewStack([&] { return findSymbols(source, size, isList, isWholeAxis, symbols); });
    const bool isStar = isWholeAxis && size.kind == Kind::Starred && size.children[0].kind == Kind::Name;
    if (isStar || size.kind == Kind::Name) {
        const Syntax& name = isStar ? size.children[0] : size;
        source.at(name.offset, [&] { checkName(name.text); });
        Symbol& symbol = symbols.try_emplace(name.text, Symbol{isStar, {}, name.offset}).first->second;
        if (symbol.isStar != isStar)
            source.fail(name.offset, fmt::format("{0} is used both as a size and as *{0}", name.text));
        if (!isList && !symbol.shared)
            symbol.shared = name.offset;
        return;
    }
    const bool isArithmetic =
        size.kind == Kind::Operator && (size.text == "+" || size.text == "-" || size.text == "*" || size.text == "//");
    if (!isArithmetic && !(size.kind == Kind::Number && std::holds_alternative<std::int64_t>(size.number)))
        source.fail(size.offset, size.kind == Kind::Ellipsis
                                     ? "write *S for any number of axes"
                                     : "a size is a whole number, a symbol, or + - * // of them, or *S for any axes");
    for (const Syntax& child : size.children)
        findSymbols(source, child, isList, false, symbols);
}

Expr defaultOf(const Source& source, const Syntax& text, Type type) {
    if (text.kind == Kind::Unsigned && type.isIndex)
        return constantOf(text.number);
    ir::Builder scratch({});
    Names spellings{{"true", {boolean(true)}}, {"false", {boolean(false)}}};
    const Object value = Evaluator(scratch, spellings, source).evaluate(text);
    const auto* given = value.as<Expr>();
    if (!given || !ir::constantValue(*given))
        source.fail(text.offset, "a default must be a plain number");
    if (given->type() == Type(DataType::F64) && type != given->type())
        source.fail(text.offset,
                    fmt::format("the default of {} cannot be a float", type.isIndex ? "an int" : "a bool"));
    return cast(type, *given);
}

/// An `int` that a declared shape names is a size from the start.
ir::ScalarInput scalarOf(const Source& source, const InputText& input, const Symbol* symbol) {
    const Declaration& declaration = input.declaration;
    const DataType element = declaration.types.front();
    const Type type = element == DataType::I64 ? Type::index() : element;
    if (symbol && (symbol->isStar || !type.isIndex))
        source.fail(symbol->offset,
                    fmt::format("the input '{}' cannot serve here: a size must be an int", input.name.text));
    if (symbol && symbol->shared && declaration.isList)
        source.fail(*symbol->shared,
                    fmt::format("'{}' is a list, so a tensor of this size must be one too", input.name.text));
    const Origin origin = declaration.isList ? Origin::ItemScalar : Origin::Scalar;
    return {variable({.origin = origin, .name = input.name.text, .type = type, .perItem = declaration.isList}),
            declaration.defaultValue ? defaultOf(source, *declaration.defaultValue, type) : Expr()};
}

} // namespace

Interface::Interface(ir::Builder& builder, Names& names, const Source& source, const std::vector<InputText>& inputs) {
    Symbols symbols;
    for (const InputText& input : inputs) {
        source.at(input.name.offset, [&] { checkName(input.name.text); });
        if (!declared_.insert(input.name.text).second)
            source.fail(input.name.offset, fmt::format("the input '{}' is repeated", input.name.text));
        if (declared_.size() > maxArguments)
            source.fail(input.name.offset, fmt::format("more than {} inputs; use lists", maxArguments));
        if (input.declaration.sizes)
            for (const Syntax& size : *input.declaration.sizes)
                findSymbols(source, size, input.declaration.isList, true, symbols);
    }
    Evaluator evaluator(builder, names, source);
    for (const InputText& input : inputs) {
        const auto symbol = symbols.extract(input.name.text);
        if (input.declaration.sizes && symbol)
            source.fail(symbol.mapped().offset, fmt::format("'{}' is a tensor, and cannot be a size", input.name.text));
        if (input.declaration.sizes)
            continue;
        if (input.layout)
            source.fail(input.layout->offset, fmt::format("'{}' is a scalar, and has no layout", input.name.text));
        const ir::ScalarInput scalar = scalarOf(source, input, symbol ? &symbol.mapped() : nullptr);
        builder.addScalar(scalar);
        if (const auto& text = input.declaration.defaultValue; text && text->kind == Kind::Unsigned)
            builder.requireSeed(scalar.variable);
        names[input.name.text] = {scalar.variable, input.declaration.isList};
        if (symbol)
            evaluator.at(symbol.mapped().offset, [&] { builder.extent(scalar.variable); });
    }
    for (const auto& [name, symbol] : symbols) {
        const Expr size = variable({.origin = Origin::Size, .name = name, .perItem = !symbol.shared, .lowest = 0});
        names[name] = symbol.isStar ? objectOf(ir::Shape{{size, name}}) : objectOf(size);
        declared_.insert(name);
    }
    for (const InputText& input : inputs)
        if (input.declaration.sizes)
            addTensor(builder, input, evaluator, source);
    for (const auto& [name, input] : tensors_)
        (names[name] = objectOf(input.logical)).alias = Alias::ofNewMemory();
}

void Interface::addTensor(ir::Builder& builder, const InputText& text, Evaluator& evaluator, const Source& source) {
    const Declaration& declaration = text.declaration;
    const Object sizes =
        evaluator.evaluate({.kind = Kind::Tuple, .offset = declaration.offset, .children = *declaration.sizes});
    const ir::Shape shape = evaluator.at(declaration.offset, [&] {
        const ir::Shape declared = asShape(sizes, "a declaration");
        for (const Axis& axis : declared)
            builder.extent(axis.size);
        return declared;
    });
    std::optional<ir::Layout> layout;
    if (text.layout)
        layout = source.at(text.layout->offset, [&] { return ir::Layout(text.layout->text, shape); });
    evaluator.at(declaration.offset, [&] {
        const ir::Tensor physical = builder.addInput({.name = text.name.text,
                                                      .perItem = declaration.isList,
                                                      .types = declaration.types,
                                                      .shape = layout ? layout->physicalShape() : shape});
        tensors_.emplace(text.name.text, Input{layout ? layout->toLogical(builder, physical) : physical, layout});
    });
}

const Interface::Input* Interface::input(const std::string& name) const {
    const auto found = tensors_.find(name);
    return found == tensors_.end() ? nullptr : &found->second;
}

void Interface::addOutput(ir::Builder& builder, const std::string& name, const Object& value,
                          const std::optional<ir::Layout>& layout) {
    checkName(name);
    if (!stored_.insert(name).second)
        throw Error(fmt::format("the output '{}' is repeated", name));
    if (stored_.size() > maxArguments)
        throw Error(fmt::format("more than {} outputs; use lists", maxArguments));
    ir::Tensor result = asTensor(value, fmt::format("the output '{}'", name));
    value.alias.warnIfChanged(builder);
    const Input* target = input(name);
    if (!target) {
        if (declared_.contains(name))
            throw Error(fmt::format("'{}' is a scalar input or a size; give the output another name", name));
        return builder.addOutput(name, layout ? layout->toPhysical(builder, result) : result);
    }
    const ir::Tensor& old = target->logical;
    const auto context = [&, given = describe(result)] {
        return fmt::format("'{}' is stored in place, so it must stay {}, not become {}", name, describe(old), given);
    };
    if (result.perItem && !old.perItem)
        throw Error(context());
    result = ir::conformTo(builder, old.perItem ? ir::asList(builder, result) : result, old.shape, context);
    builder.addInPlaceOutput(*old.input, target->layout ? target->layout->toPhysical(builder, result) : result);
}

} // namespace tileroll::language
