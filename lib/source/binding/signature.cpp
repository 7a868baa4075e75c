#include "binding/signature.hpp"

#include "program/scalar.hpp"
#include "program/shape.hpp"
#include "support/check.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace tileroll {

Signature::Signature(const ir::Program& source) : program(source) {
    for (std::size_t id = 0; id < program.buffers.size(); ++id)
        (program.buffers[id].role == Buffer::Role::Output ? outputs : inputs).push_back(id);
    std::stable_partition(inputs.begin(), inputs.end(), [&](std::size_t id) { return !program.buffers[id].perItem; });
    collectSymbols();
    collectStars();
    collectEquations();
    inputShapes = shapesOf(inputs);
    outputShapes = shapesOf(outputs);

    std::vector<Evaluator::Result> conditions;
    for (const ir::Requirement& requirement : program.requirements)
        conditions.push_back({requirement.holds, requirement.holds.perItem()});
    requirements = Evaluator(conditions);
    if (program.items)
        items = Evaluator({{program.items}});
}

std::optional<std::size_t> Signature::findSymbol(std::string_view name) const {
    for (std::size_t i = 0; i < symbols.size(); ++i)
        if (symbols[i].name() == name)
            return i;
    return std::nullopt;
}

void Signature::collectSymbols() {
    for (const ir::ScalarInput& scalar : program.scalars)
        symbols.push_back({scalar.variable, scalar.defaultValue, true, scalar.isSeed});
    const auto collect = [&](const Expr& e) {
        for (const Expr& variable : variablesOf(e))
            if (variable.asVariable()->origin == Origin::Size && !findSymbol(variable.asVariable()->name))
                symbols.push_back({variable});
    };
    for (const Buffer& buffer : program.buffers)
        for (const Axis& axis : buffer.shape)
            collect(axis.size);
    for (const ir::Requirement& requirement : program.requirements)
        collect(requirement.holds);
    collect(program.items);
}

void Signature::collectStars() {
    starAt.resize(program.buffers.size());
    std::vector<std::size_t> all = inputs;
    all.insert(all.end(), outputs.begin(), outputs.end());
    for (const std::size_t id : all) {
        const std::vector<Axis>& shape = program.buffers[id].shape;
        starAt[id].assign(shape.size(), -1);
        const auto count = std::count_if(shape.begin(), shape.end(), [](const Axis& a) { return !a.star.empty(); });
        for (std::size_t axis = 0; axis < shape.size(); ++axis) {
            const std::string& name = shape[axis].star;
            if (name.empty())
                continue;
            auto star = std::find_if(stars.begin(), stars.end(), [&](const Star& s) { return s.name == name; });
            if (star == stars.end()) {
                const Variable* product = shape[axis].size.asVariable();
                check(product && count == 1 && program.buffers[id].role != Buffer::Role::Output,
                      "a star first appears alone in an input");
                const bool ordered = std::count(program.orderedStars.begin(), program.orderedStars.end(), name) > 0;
                star = stars.insert(star, {name, *findSymbol(product->name), product->perItem, ordered, {id, axis}});
            }
            star->places.push_back({id, axis});
            starAt[id][axis] = static_cast<int>(star - stars.begin());
        }
    }
}

void Signature::collectEquations() {
    for (const std::size_t id : inputs)
        for (std::size_t axis = 0; axis < starAt[id].size(); ++axis) {
            const Expr& size = program.buffers[id].shape[axis].size;
            for (const Expr& unknown : starAt[id][axis] < 0 ? variablesOf(size) : std::vector<Expr>{}) {
                const auto symbol = findSymbol(unknown.asVariable()->name);
                const Expr coefficient = coefficientOf(size, unknown);
                if (!symbol || symbols[*symbol].isInput || !coefficient)
                    continue;
                Equation equation{*symbol, {id, axis}, coefficient, size - coefficient * unknown};
                for (const Expr& other : variablesOf(size))
                    if (const auto needed = findSymbol(other.asVariable()->name); needed && other != unknown)
                        equation.needs.push_back(*needed);
                const bool perItem = program.buffers[id].perItem;
                equation.parts = Evaluator({{equation.coefficient, perItem}, {equation.rest, perItem}});
                equations.push_back(std::move(equation));
            }
        }
    const auto rank = [&](const Equation& e) {
        return std::tuple(program.buffers[e.place.buffer].perItem, e.needs.size(), e.coefficient != 1 || e.rest != 0);
    };
    std::stable_sort(equations.begin(), equations.end(),
                     [&](const Equation& a, const Equation& b) { return rank(a) < rank(b); });
}

Signature::Shapes Signature::shapesOf(const std::vector<std::size_t>& buffers) const {
    Shapes shapes;
    std::vector<Evaluator::Result> sizes;
    for (const std::size_t id : buffers)
        for (std::size_t axis = 0; axis < starAt[id].size(); ++axis)
            if (starAt[id][axis] < 0) {
                shapes.places.push_back({id, axis});
                sizes.push_back({program.buffers[id].shape[axis].size, program.buffers[id].perItem});
            }
    shapes.sizes = Evaluator(sizes);
    return shapes;
}

std::size_t Signature::mostAxes(std::size_t buffer) const {
    const std::vector<Axis>& shape = program.buffers[buffer].shape;
    return ir::starOf(shape) ? maxAxes : std::max<std::size_t>(maxAxes, shape.size());
}

std::string Signature::declaration(std::size_t buffer) const {
    std::vector<std::string> types, sizes;
    for (const DataType type : program.buffers[buffer].types)
        types.emplace_back(nameOf(type));
    for (const Axis& axis : program.buffers[buffer].shape)
        sizes.push_back(axis.star.empty() ? toString(axis.size) : "*" + axis.star);
    return fmt::format("{}[{}]", fmt::join(types, "|"), fmt::join(sizes, ", "));
}

Number toNumber(const Signature::Symbol& symbol, const Scalar& value) {
    return ir::toNumber(symbol.variable, value);
}

} // namespace tileroll
