// Names, scalars and sizes.
#include "binding/binding.hpp"

#include "program/rewrite.hpp"
#include "support/check.hpp"
#include "support/nearest_name.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace tileroll {
namespace {

/// No size is negative, so this marks one that the equations so far have left open.
constexpr Number undecided{-1};

Column columnOf(const std::vector<Number>& values) {
    return {values.data(), values.size() != 1};
}

std::string textOf(Number value, Type type) {
    return isFloat(type.element) ? fmt::to_string(value.real()) : std::to_string(value.integer());
}

} // namespace

Binding::Binding(const Signature& signature, const Arguments& arguments, Scope scope, Device device)
    : signature_(signature), arguments_(arguments), scope_(scope), device_(device), symbols_(signature.symbols.size()),
      origins_(signature.symbols.size()), tensors_(signature.program.buffers.size()), stars_(signature.stars.size()) {
    checkNames();
    countItems();
    readScalars();
    if (scope == Everything)
        spans_.reserve(items_ * tensors_.size());
    for (const std::size_t buffer : signature.inputs)
        readTensors(buffer);
    solveSizes();
    if (!itemsGiven_ && signature.program.items)
        setItems(signature.items.result(signature.items.run(0, source()), 0).integer());
    checkShapes(signature.inputShapes);
    checkRequirements();
    if (scope == Inputs)
        return;
    for (const std::size_t buffer : signature.outputs)
        readTensors(buffer);
    checkShapes(signature.outputShapes);
    checkOverlap();
    for (std::size_t buffer = 0; buffer < tensors_.size() && !rowMajor_; ++buffer)
        arrangeStrides(buffer, false);
}

void Binding::checkNames() const {
    const std::vector<Buffer>& buffers = signature_.program.buffers;
    const auto isTensor = [&](const std::string& name) {
        return std::any_of(buffers.begin(), buffers.end(), [&](const Buffer& buffer) { return buffer.name == name; });
    };
    const auto unknown = [&](const std::string& name) {
        std::vector<std::string> known;
        for (const Buffer& buffer : buffers)
            known.push_back(buffer.name);
        for (const Signature::Symbol& symbol : signature_.symbols)
            known.push_back(symbol.name());
        return Error(
            fmt::format("'{}' has no argument '{}'{}", signature_.program.name, name, suggestion(name, known)));
    };
    for (const auto& [name, views] : arguments_.tensors)
        if (!isTensor(name))
            throw signature_.findSymbol(name) ? Error(fmt::format("'{}' is a scalar, but was given a tensor", name))
                                              : unknown(name);
    for (const auto& [name, values] : arguments_.scalars)
        if (!signature_.findSymbol(name))
            throw isTensor(name) ? Error(fmt::format("'{}' is a tensor, but was given a scalar", name)) : unknown(name);
}

void Binding::setItems(std::int64_t count) {
    if (count < 0 || static_cast<std::size_t>(count) > maxItems)
        throw Error(fmt::format("a list has {} items, but the most is {}", count, maxItems));
    items_ = static_cast<std::size_t>(count);
    itemCount_ = {{count}};
}

void Binding::countItems() {
    const std::string* first = nullptr;
    const auto count = [&](const std::string& name, std::size_t length) {
        if (first && length != items_)
            throw Error(fmt::format("all lists must be equally long, but '{}' has {} items and '{}' has {}", *first,
                                    items_, name, length));
        setItems(static_cast<std::int64_t>(length));
        first = first ? first : &name;
    };
    for (const std::size_t id : signature_.inputs) {
        const Buffer& buffer = signature_.program.buffers[id];
        if (const auto found = arguments_.tensors.find(buffer.name);
            found != arguments_.tensors.end() && buffer.perItem)
            count(buffer.name, found->second.size());
    }
    for (const auto& [name, values] : arguments_.scalars)
        if (values.size() != 1 && signature_.symbols[*signature_.findSymbol(name)].variable.perItem())
            count(name, values.size());
    itemsGiven_ = first != nullptr;
}

void Binding::readScalars() {
    for (std::size_t id = 0; id < symbols_.size(); ++id) {
        const Signature::Symbol& symbol = signature_.symbols[id];
        const auto found = arguments_.scalars.find(symbol.name());
        if (found == arguments_.scalars.end()) {
            if (const Expr& fallback = symbol.defaultValue)
                symbols_[id] = {
                    toNumber(symbol, fallback.asFloat() ? Scalar(*fallback.asFloat()) : *fallback.asInteger())};
            else if (symbol.isInput)
                throw Error(fmt::format("the scalar '{}' is missing", symbol.name()));
            continue;
        }
        if (!symbol.variable.perItem() && found->second.size() != 1)
            throw Error(
                fmt::format("'{}' is not a list, but was given {} values", symbol.name(), found->second.size()));
        for (const Signature::Star& star : signature_.stars)
            if (star.symbol == id)
                throw Error(fmt::format("'*{}' takes its axes from the tensors, and cannot be given", star.name));
        Values& values = symbols_[id].emplace();
        values.reserve(found->second.size());
        for (const Scalar& value : found->second)
            values.push_back(toNumber(symbol, value));
    }
}

void Binding::solve(const Signature::Equation& equation, Values& values) {
    const auto [buffer, axis] = equation.place;
    const Values& sizes = tensors_[buffer].sizes[axis];
    const bool perItem = signature_.symbols[equation.symbol].variable.perItem();
    if (equation.coefficient.asInteger() == 1 && equation.rest.asInteger() == 0 && values.size() == sizes.size()) {
        values = sizes;
        return;
    }
    Values parts[2] = {Values(sizes.size()), Values(sizes.size())};
    equation.parts.run(items_, source(), [&](std::size_t part, std::size_t first, std::span<const Number> block) {
        std::copy(block.begin(), block.end(), parts[part].data() + first);
    });
    for (std::size_t item = 0; item < sizes.size(); ++item) {
        Number& value = values[perItem ? item : 0];
        const std::int64_t coefficient = parts[0][item].integer();
        if (value != undecided || coefficient == 0)
            continue;
        const std::int64_t scaled = checkedSum(sizes[item].integer(), checkedProduct(parts[1][item].integer(), -1));
        value = {floorQuotient(scaled, coefficient)};
        if (value.integer() < 0 || floorRemainder(scaled, coefficient) != 0)
            refuseShape(buffer, item,
                        fmt::format("no size {} makes {} equal {}", signature_.symbols[equation.symbol].name(),
                                    toString(signature_.program.buffers[buffer].shape[axis].size),
                                    sizes[item].integer()));
    }
}

void Binding::solveSizes() {
    const auto& equations = signature_.equations;
    const auto isReady = [&](const Signature::Equation& equation) {
        return !symbols_[equation.symbol] && std::all_of(equation.needs.begin(), equation.needs.end(),
                                                         [&](std::size_t id) { return symbols_[id].has_value(); });
    };
    for (auto next = equations.end();
         (next = std::find_if(equations.begin(), equations.end(), isReady)) != equations.end();) {
        const std::size_t id = next->symbol;
        Values values(signature_.symbols[id].variable.perItem() ? items_ : 1, undecided);
        // A factor of 0 says nothing about the others, so the next equation gets its turn.
        for (auto equation = next; equation != equations.end(); ++equation)
            if (equation->symbol == id && isReady(*equation) && std::count(values.begin(), values.end(), undecided) > 0)
                solve(*equation, values);
        std::replace(values.begin(), values.end(), undecided, Number{0});
        symbols_[id] = std::move(values);
        origins_[id] = next->place.buffer;
    }
    for (std::size_t id = 0; id < symbols_.size(); ++id) {
        if (symbols_[id])
            continue;
        const std::string& name = signature_.symbols[id].name();
        if (items_ > 0 || !signature_.symbols[id].variable.perItem())
            throw Error(fmt::format("the shapes do not determine the size '{0}': give it with --set {0}=N, or in "
                                    "`sizes` from Python, or in Arguments::scalars",
                                    name));
        symbols_[id].emplace();
    }
}

void Binding::checkShapes(const Signature::Shapes& shapes) {
    shapes.sizes.run(items_, source(), [&](std::size_t result, std::size_t first, std::span<const Number> expected) {
        const auto [buffer, axis] = shapes.places[result];
        const auto wrong =
            std::mismatch(expected.begin(), expected.end(), tensors_[buffer].sizes[axis].data() + first).first;
        if (wrong == expected.end())
            return;
        const std::size_t item = first + static_cast<std::size_t>(wrong - expected.begin());
        std::vector<std::string> causes;
        for (const Expr& variable : variablesOf(signature_.program.buffers[buffer].shape[axis].size))
            if (const auto id = signature_.findSymbol(variable.asVariable()->name))
                causes.push_back(fmt::format(
                    "{} = {}{}", variable.asVariable()->name, columnOf(*symbols_[*id])[item].integer(),
                    origins_[*id] ? " from '" + signature_.program.buffers[*origins_[*id]].name + "'" : ""));
        refuseShape(buffer, item,
                    fmt::format("axis {} must be {}{}{}", physicalAxis({buffer, axis}, item), wrong->integer(),
                                causes.empty() ? "" : ", with ", fmt::join(causes, ", ")));
    });
}

void Binding::checkRequirements() {
    // The first to fail in the description's order, since later ones may only follow from it.
    std::optional<std::pair<std::size_t, std::size_t>> failure;
    signature_.requirements.run(items_, source(),
                                [&](std::size_t id, std::size_t first, std::span<const Number> holds) {
                                    const auto wrong = std::find(holds.begin(), holds.end(), Number{0});
                                    if (wrong != holds.end() && (!failure || id < failure->first))
                                        failure = {id, first + static_cast<std::size_t>(wrong - holds.begin())};
                                });
    if (!failure)
        return;
    const auto [id, item] = *failure;
    const ir::Requirement& requirement = signature_.program.requirements[id];
    std::string message = ir::describe(requirement, [&](const Expr& shown) {
        const Values values = evaluate(shown);
        return values.empty() ? toString(shown) : textOf(columnOf(values)[item], shown.type());
    });
    if (requirement.holds.perItem())
        message.insert(std::min(message.find('\n'), message.size()), fmt::format(" (item {})", item));
    throw Error(message);
}

Evaluator::Source Binding::source() {
    return [this](const Variable& variable) { return column(variable); };
}

Column Binding::column(const Variable& variable) {
    const auto buffer = static_cast<std::size_t>(variable.id), axis = static_cast<std::size_t>(variable.axis);
    switch (variable.origin) {
    case Origin::Size:
    case Origin::ItemScalar:
    case Origin::Scalar:
        if (const auto id = signature_.findSymbol(variable.name); id && symbols_[*id])
            return columnOf(*symbols_[*id]);
        break;
    case Origin::StarSize:
        for (std::size_t star = 0; star < stars_.size(); ++star)
            if (signature_.stars[star].name == variable.name) {
                arrangeStar(star);
                return columnOf(stars_[star].sizes.at(axis));
            }
        break;
    case Origin::ItemIndex:
        while (itemIndices_.size() < items_)
            itemIndices_.push_back({static_cast<std::int64_t>(itemIndices_.size())});
        return columnOf(itemIndices_);
    case Origin::ItemCount: return columnOf(itemCount_);
    case Origin::Address: return columnOf(tensors_.at(buffer).addresses);
    case Origin::TypeOf: return columnOf(tensors_.at(buffer).types);
    case Origin::Dense: return columnOf(tensors_.at(buffer).dense);
    case Origin::Stride:
        if (tensors_.at(buffer).strides.empty())
            arrangeStrides(buffer, true);
        return columnOf(tensors_[buffer].strides.at(axis));
    default: break;
    }
    throw InternalError("internal error: the arguments do not decide '" + variable.name + "'");
}

std::vector<Number> Binding::evaluate(const Expr& e) {
    Values values;
    Evaluator({{e, e.perItem()}}).run(items_, source(), [&](std::size_t, std::size_t, std::span<const Number> block) {
        values.insert(values.end(), block.begin(), block.end());
    });
    return values;
}

} // namespace tileroll
