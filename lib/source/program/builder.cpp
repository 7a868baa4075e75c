#include "program/builder.hpp"

#include "program/rewrite.hpp"
#include "support/check.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace tileroll::ir {
namespace {

constexpr const char* deviceSizeRule = "an axis split by sizes in a tensor has a length that only the device knows, "
                                       "and must be reduced, contracted or joined again with cat";

bool needsDeviceSize(const Expr& size) {
    return size.time() == Time::Kernel;
}

} // namespace

std::string describe(const Tensor& tensor) {
    return fmt::format("{}{}{}", tensor.perItem ? "list " : "", nameOf(tensor.type), describe(tensor.shape));
}

std::size_t Builder::KeyHash::operator()(const Key& key) const {
    std::size_t hash = 0;
    for (const int number : key.numbers)
        hash = hash * 1'000'003 + static_cast<std::size_t>(number);
    for (const Expr& e : key.expressions)
        hash = hash * 1'000'003 + e.hash();
    return hash;
}

Builder::Key Builder::keyOf(const Value& value) {
    Key key{{static_cast<int>(value.operation.index()), static_cast<int>(value.type), value.perItem,
             static_cast<int>(value.operands.size())},
            expressionsOf(value)};
    auto& numbers = key.numbers;
    for (const ValueId operand : value.operands)
        numbers.push_back(static_cast<int>(operand));
    numbers.push_back(static_cast<int>(value.detached.size()));
    numbers.insert(numbers.end(), value.detached.begin(), value.detached.end());
    std::visit(Overloaded{[&](const Input& input) { numbers.push_back(input.buffer); },
                          [&](const Permute& p) { numbers.insert(numbers.end(), p.order.begin(), p.order.end()); },
                          [&](const JoinItems& join) { numbers.push_back(join.axis); },
                          [&](const Reduce& reduce) {
                              numbers.push_back(static_cast<int>(reduce.kind));
                              numbers.insert(numbers.end(), reduce.axes.begin(), reduce.axes.end());
                          },
                          [&](const Scan& scan) {
                              numbers.insert(numbers.end(), {static_cast<int>(scan.kind), scan.axis, scan.part});
                          },
                          [&](const Scatter& scatter) {
                              numbers.push_back(scatter.combine ? static_cast<int>(*scatter.combine) : -1);
                          },
                          [&](const Product& product) { numbers.push_back(product.isScores); },
                          [&](const Sort& sort) { numbers.push_back(sort.axis); },
                          [&](const Search& search) { numbers.push_back(search.right); }, [](const auto&) {}},
               value.operation);
    return key;
}

Tensor Builder::addInput(Buffer buffer) {
    const int id = static_cast<int>(program_.buffers.size());
    Tensor tensor = add(Input{id}, {}, buffer.types.front(), buffer.shape, buffer.perItem);
    name(tensor, buffer.name);
    tensor.isRounded = true;
    tensor.input = id;
    program_.buffers.push_back(std::move(buffer));
    return tensor;
}

void Builder::addScalar(ScalarInput scalar) {
    program_.scalars.push_back(std::move(scalar));
}

void Builder::useAsSeed(const Expr& seed) {
    for (const Expr& input : variablesOf(seed))
        seeds_.insert(input);
}

void Builder::requireSeed(const Expr& input) {
    requiredSeeds_.insert(input);
}

void Builder::warn(const std::string& message) {
    constexpr std::size_t most = 16;
    std::string warning = (place ? place() + ": " : "") + message;
    if (program_.warnings.size() < most && std::ranges::count(program_.warnings, warning) == 0)
        program_.warnings.push_back(std::move(warning));
}

Tensor Builder::add(Operation operation, const std::vector<Tensor>& operands, DataType type, Shape shape,
                    bool perItem) {
    // A tensor with a layout's blocks may have more axes, and so may what is made from it without adding any.
    const bool hasBlocks =
        !starOf(shape) && (std::holds_alternative<Input>(operation) ||
                           (!operands.empty() && program_[operands.front().id].shape.size() == shape.size()));
    checkLimits(shape, hasBlocks ? maxStoredAxes : maxAxes);
    Value value{.operation = std::move(operation), .type = type};
    for (const Axis& axis : shape)
        value.shape.push_back(axis.size);
    for (const Tensor& operand : operands) {
        if (operand.isDetached && isFloat(type))
            value.detached.push_back(static_cast<int>(value.operands.size()));
        value.operands.push_back(operand.id);
        perItem |= operand.perItem;
    }
    for (const Expr& e : std::holds_alternative<Map>(value.operation) ? value.shape : expressionsOf(value))
        fixWhenPlanning(e);
    value.perItem = !std::holds_alternative<JoinItems>(value.operation) &&
                    (perItem || std::ranges::any_of(expressionsOf(value), &Expr::perItem));
    return intern(std::move(value), std::move(shape));
}

Tensor Builder::adopt(Value value, const std::vector<Tensor>& operands) {
    std::ranges::transform(operands, value.operands.begin(), &Tensor::id);
    Shape shape = plainShape(value.shape);
    return intern(std::move(value), std::move(shape));
}

Tensor Builder::intern(Value value, Shape shape) {
    const auto [entry, isNew] = known_.try_emplace(keyOf(value), static_cast<ValueId>(program_.values.size()));
    Tensor tensor{.id = entry->second, .type = value.type, .shape = std::move(shape), .perItem = value.perItem};
    if (isNew)
        program_.values.push_back(std::move(value));
    if (program_.values.size() > maxValues)
        throw Error(fmt::format("the program is too long: the limit is {} tensor operations", maxValues));
    return tensor;
}

void Builder::addOutput(const std::string& name, const Tensor& value) {
    for (const Axis& axis : value.shape)
        if (needsDeviceSize(axis.size))
            throw Error(fmt::format("cannot store '{}', which is {}: {}", name, describe(value), deviceSizeRule));
    program_.outputs.push_back({static_cast<int>(program_.buffers.size()), value.id, value.isDetached});
    program_.buffers.push_back(
        {.name = name,
         .role = Buffer::Role::Output,
         .perItem = value.perItem,
         .types = value.typeFrom ? program_.buffers[*value.typeFrom].types : std::vector{value.type},
         .shape = value.shape,
         .typeFrom = value.typeFrom});
}

void Builder::addInPlaceOutput(int buffer, const Tensor& value) {
    program_.buffers[buffer].role = Buffer::Role::InPlace;
    program_.outputs.push_back({buffer, value.id});
}

void Builder::name(const Tensor& tensor, const std::string& name) {
    if (std::string& known = program_.values[static_cast<std::size_t>(tensor.id)].name; known.empty())
        known = name;
}

void Builder::locateIndices(const Tensor& access) {
    if (std::string& known = program_.values[static_cast<std::size_t>(access.id)].place; known.empty())
        known = place ? place() : program_.name;
}

void Builder::favourFirst(const Tensor& extreme) {
    const Value& view = program_[extreme.id];
    const ValueId id = std::holds_alternative<Reshape>(view.operation) ? view.operands.front() : extreme.id;
    if (auto* reduce = std::get_if<Reduce>(&program_.values[static_cast<std::size_t>(id)].operation))
        reduce->favoursFirst = true;
}

std::string Builder::placed(const std::string& message) const {
    std::string where = place ? place() + ": " : "";
    std::ranges::replace(where, '{', '(');
    std::ranges::replace(where, '}', ')');
    return where + message;
}

void Builder::require(const Expr& holds, const Message& message, const std::vector<Expr>& shown) {
    if (holds.isTrue() || required_.contains(holds))
        return;
    if (holds.isFalse())
        throw Error(describe(Requirement{holds, message(), shown}));
    if (needsDeviceSize(holds))
        throw Error(describe(Requirement{holds, message(), shown}) + "; " + deviceSizeRule);
    Requirement requirement{holds, placed(message()), shown};
    if (std::ranges::any_of(shown, needsDeviceSize))
        requirement = {holds, describe(requirement)};
    fixWhenPlanning(holds);
    for (const Expr& e : requirement.shown)
        fixWhenPlanning(e);
    required_.insert(holds);
    program_.requirements.push_back(std::move(requirement));
}

void Builder::requireEqual(const Axis& a, const Axis& b, const Message& context) {
    if (a.star != b.star)
        throw Error(fmt::format("{}: *{} matches only itself", context(), isStar(a) ? a.star : b.star));
    if (a.size != b.size)
        require(equal(a.size, b.size), [&] { return context() + ": the sizes {} and {} differ"; }, {a.size, b.size});
}

Expr Builder::extent(const Expr& size) {
    checkLimits({{size}});
    const Expr holds = lessEqual(0, size);
    const auto message = [&] {
        return size.asInteger() ? "a size cannot be {}" : "the size " + toString(size) + " cannot be {}";
    };
    if (const Variable* input = size.asVariable(); input && !holds.isTrue()) {
        fixWhenPlanning(size);
        extents_.try_emplace(input->name, Requirement{holds, placed(message()), {size}});
    } else {
        require(holds, message, {size});
    }
    return size;
}

void Builder::fixWhenPlanning(const Expr& e) {
    walk(e, [&](const Expr& node) {
        if (node.time() < Time::Launch || fixed_.contains(node))
            return false;
        if (const Variable* input = node.asVariable(); input && input->origin == Origin::Scalar && !input->type.isIndex)
            throw Error(fmt::format("a shape or an index depends on '{}', which can change from launch to launch; "
                                    "only an input declared as int can serve",
                                    input->name));
        fixed_.insert(node);
        return true;
    });
}

void Builder::requireItems(const Expr& count) {
    fixWhenPlanning(count);
    const bool hasList = hasListInput(program_);
    if (!hasList && !program_.items) {
        program_.items = count;
        return;
    }
    const Expr items = hasList ? itemCount() : program_.items;
    require(equal(items, count), [] { return "this gives {} items, but the other lists have {}"; }, {count, items});
}

Expr Builder::requireSameForAll(const Expr& size, const Message& context) {
    const Expr common = apply(Op::ItemMax, {size});
    require(equal(size, common),
            [&] { return context() + ": " + toString(size) + " is {} here and {} in another item"; }, {size, common});
    // Equal products can have unequal factors, but equal multiples cannot.
    const std::vector<Expr> symbols = variablesOf(size);
    if (const Expr scale = symbols.size() == 1 ? coefficientOf(size, symbols[0]) : Expr();
        scale && symbols[0].asVariable()->lowest)
        sameForAll_.emplace(symbols[0], apply(Op::ItemMax, {symbols[0]}));
    sameForAll_.emplace(size, common);
    return common;
}

Expr Builder::shareStar(const Axis& star) {
    Variable shared = *star.size.asVariable();
    shared.perItem = false;
    keepOrderOf({star});
    return sameForAll_[star.size] = sharedStars_[star.size] = variable(shared);
}

void Builder::keepOrderOf(const Shape& shape) {
    if (const auto star = starOf(shape))
        orderedStars_.insert(shape[*star].star);
}

DeviceSplit Builder::deviceSplit(const Tensor& sizes, const Expr& length) {
    auto& splits = program_.deviceSplits;
    for (const DeviceSplit& split : splits)
        if (split.sizes == sizes.id && split.length == length)
            return split;
    fixWhenPlanning(length);
    const int number = static_cast<int>(splits.size());
    const auto piece = [&](const char* name, int id) {
        return variable({.origin = Origin::DeviceSize,
                         .name = name + (number == 0 ? "" : std::to_string(number)),
                         .id = id,
                         .perItem = true,
                         .lowest = 0,
                         .highest = length});
    };
    return splits.emplace_back(
        DeviceSplit{sizes.id, length, piece("piece_size", 2 * number), piece("piece_offset", 2 * number + 1)});
}

Expr Builder::settled(const Expr& size) const {
    return Rewriter([&](const Expr& e, Rewriter&) -> Expr {
        if (!e.asVariable())
            return {};
        Variable input = *e.asVariable();
        if (input.origin == Origin::Scalar && fixed_.contains(e))
            input.origin = Origin::Size;
        if (extents_.contains(input.name))
            input.lowest = 0;
        return variable(input);
    })(size);
}

Program Builder::finish() const {
    Substitution sizes = sharedStars_;
    for (const ScalarInput& scalar : program_.scalars)
        if (const Expr size = settled(scalar.variable); size != scalar.variable)
            sizes.emplace(scalar.variable, size);
    Program program = program_;
    for (ScalarInput& scalar : program.scalars) {
        scalar.isSeed |= scalar.variable.type().isIndex && seeds_.contains(scalar.variable);
        if (!scalar.isSeed && requiredSeeds_.contains(scalar.variable))
            throw Error(fmt::format("the default of '{}' is 2^63 or more, which only a seed can be",
                                    scalar.variable.asVariable()->name));
    }
    program.orderedStars.assign(orderedStars_.begin(), orderedStars_.end());
    if (!sizes.empty())
        replaceVariables(program, sizes);
    for (const auto& [name, requirement] : extents_) {
        // On a twin without the bound, which would otherwise prove the requirement.
        Variable input = *requirement.shown.front().asVariable();
        if (input.origin == Origin::Scalar)
            input.origin = Origin::Size;
        const Expr twin = variable(input);
        program.requirements.insert(program.requirements.begin(), {lessEqual(0, twin), requirement.message, {twin}});
    }
    useRequiredBounds(program);
    dropUnusedValues(program);
    if (!hasListInput(program) && !program.items && std::ranges::any_of(program.values, &Value::perItem))
        throw Error("item_index has no items to count: no input is a list, and nothing is unbound or split into one");
    return program;
}

} // namespace tileroll::ir
