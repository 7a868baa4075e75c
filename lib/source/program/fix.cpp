#include <tileroll/error.hpp>
#include <tileroll/substitution.hpp>

#include "expression/node.hpp"
#include "program/rewrite.hpp"
#include "program/scalar.hpp"
#include "program/shape.hpp"
#include "support/nearest_name.hpp"
#include "support/stack.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace tileroll {
namespace {

void fixIn(ir::Program& program, const std::string& name, const Scalar& value) {
    const std::map<std::string, Expr> symbols = ir::symbolsOf(program);
    const auto found = symbols.find(name);
    if (found == symbols.end()) {
        std::vector<std::string> known;
        for (const auto& [other, symbol] : symbols)
            known.push_back(other);
        throw Error(fmt::format("{} has no size or scalar '{}'{}", program.name, name, suggestion(name, known)));
    }
    for (const Buffer& buffer : program.buffers)
        if (std::ranges::count(buffer.shape, name, &Axis::star) > 0)
            throw Error(fmt::format("*{} stands for any number of axes, and cannot be fixed to one number", name));

    const Expr fixed = constant(found->second.type(), ir::toNumber(found->second, value));
    Variable unbounded = *found->second.asVariable();
    unbounded.lowest = {};
    std::erase_if(program.scalars, [&](const ir::ScalarInput& scalar) { return scalar.variable == found->second; });
    if (unbounded.origin == Origin::ItemScalar && !ir::hasListInput(program))
        throw Error(fmt::format("'{}' is the only list, so nothing else would give the number of items", name));
    ir::replaceVariables(program, {{found->second, fixed}, {variable(unbounded), fixed}});
    ir::dropUnusedValues(program);
    for (const ir::Value& result : program.values)
        ir::checkSizes(ir::plainShape(result.shape));
}

} // namespace

Program fix(const Program& program, std::string_view name, Scalar value) {
    auto fixed = std::make_shared<ir::Program>(program.ir());
    withStackRoom([&] { fixIn(*fixed, std::string(name), value); });
    return Program(std::move(fixed));
}

} // namespace tileroll
