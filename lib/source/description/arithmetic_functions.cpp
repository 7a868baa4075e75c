// Elementwise functions and Python's functions of scalars.
#include "description/call.hpp"
#include "program/einsum.hpp"
#include "program/elementwise.hpp"
#include "program/reductions.hpp"

#include <tileroll/error.hpp>

#include <fmt/format.h>

namespace tileroll::language {
namespace {

Function fromTable(const ir::Elementwise& row) {
    std::vector<std::string> names;
    for (std::string_view rest = row.parameters; !rest.empty();) {
        names.emplace_back(rest.substr(0, rest.find(',')));
        rest.remove_prefix(std::min(names.back().size() + 2, rest.size()));
    }
    const std::size_t required = names.size() - row.defaults.size();
    std::string parameters;
    for (std::size_t i = 0; i < names.size(); ++i)
        parameters += names[i] + (i < required ? ", " : "?, ");
    return {row.name, parameters, [&row, names, required](const Call& call) {
                std::vector<ir::Operand> operands;
                for (std::size_t i = 0; i < names.size(); ++i)
                    operands.push_back(call.has(names[i]) ? call.operand(names[i])
                                                          : real(DataType::F64, row.defaults[i - required]));
                return objectOf(ir::elementwise(call.builder, row.name, operands));
            }};
}

Function withAlpha(std::string_view name) {
    return {name, "input, other; alpha?", [name](const Call& call) {
                ir::Operand other = call.operand("other");
                if (call.has("alpha"))
                    other = ir::elementwise(call.builder, "mul", {other, call.scalar("alpha")});
                return objectOf(ir::elementwise(call.builder, name, {call.operand("input"), other}));
            }};
}

Object clamp(const Call& call) {
    if (!call.has("min") && !call.has("max"))
        throw Error("clamp needs 'min' or 'max'");
    ir::Operand x = call.operand("input");
    if (call.has("min"))
        x = ir::elementwise(call.builder, "clamp_min", {x, call.operand("min")});
    if (call.has("max"))
        x = ir::elementwise(call.builder, "clamp_max", {x, call.operand("max")});
    return objectOf(x);
}

Object divide(const Call& call) {
    std::string_view name = "div";
    if (call.has("rounding_mode"))
        name = call.choice("rounding_mode", {"floor", "trunc"}) == "floor" ? "floor_divide" : "div trunc";
    return objectOf(ir::elementwise(call.builder, name, {call.operand("input"), call.operand("other")}));
}

Object gelu(const Call& call) {
    const bool isExact = call.choice("approximate", {"none", "tanh"}) == "none";
    return objectOf(ir::elementwise(call.builder, isExact ? "gelu" : "gelu tanh", {call.operand("input")}));
}

Object round(const Call& call) {
    const ir::Operand x = call.operand("input");
    if (!call.has("decimals"))
        return objectOf(ir::elementwise(call.builder, "round", {x}));
    if (!isFloat(ir::resultType({x})))
        throw Error("round with 'decimals' takes floats, not " + ir::describe(x));
    const Expr decimals = cast(DataType::F64, asInteger(call["decimals"], call.role("decimals")));
    const Expr scale = apply(Op::Pow, {real(DataType::F64, 10), apply(Op::Abs, {decimals})});
    return objectOf(ir::elementwise(call.builder, "round decimals", {x, scale, decimals}));
}

Object einsum(const Call& call) {
    const auto* equation = call["equation"].as<std::string>();
    if (!equation)
        throw Error(call.role("equation") + " must be a string, not " + describe(call["equation"]));
    std::vector<ir::Tensor> operands;
    for (const Object& operand : elementsOf(call["operands"]))
        operands.push_back(asTensor(operand, "each of " + call.role("operands")));
    return objectOf(ir::einsum(call.builder, *equation, operands));
}

/// A function of Python's `math` that on numbers is not PyTorch's of that name.
Function ofMath(std::string_view name, std::string_view row) {
    const std::string_view plain = name.substr(name.find('.') + 1);
    return {name, "input, other|exponent", [=](const Call& call) {
                const bool hasTensor = call["input"].as<ir::Tensor>() || call["other"].as<ir::Tensor>();
                return objectOf(ir::elementwise(call.builder, hasTensor ? plain : row,
                                                {call.operand("input"), call.operand("other")}));
            }};
}

/// PyTorch's min or max: of two tensors, of a whole one, or along a `dim`, with the places.
Object ofTensors(const Call& call, const Objects& given, ReduceKind kind) {
    const bool isMax = kind == ReduceKind::Max;
    if (given.size() == 2 && given[1].as<ir::Tensor>())
        return callFunction(call.builder, isMax ? "maximum" : "minimum", {given});
    Written written{given};
    for (const char* name : {"dim", "keepdim"})
        if (call.has(name))
            written.keywords.emplace_back(name, call[name]);
    Object values = callFunction(call.builder, isMax ? "amax" : "amin", written);
    if (given.size() == 1 && !call.has("dim"))
        return values;
    call.builder.favourFirst(*values.as<ir::Tensor>());
    return withIndices(*values.as<ir::Tensor>(),
                       *callFunction(call.builder, isMax ? "argmax" : "argmin", written).as<ir::Tensor>());
}

/// On scalars it is Python's.
Function extremeOf(std::string_view name, std::string_view pairwise, ReduceKind kind) {
    return {name, "*values|input, dim|axis?, keepdim?", [=](const Call& call) {
                const Objects values = elementsOf(call["values"]);
                if (values.empty())
                    throw Error(fmt::format("{} needs a value", name));
                if (values.front().as<ir::Tensor>())
                    return ofTensors(call, values, kind);
                ir::Operand result;
                for (const Object& value : values) {
                    if (value.as<ir::Tensor>() || call.has("dim"))
                        throw Error(fmt::format("{} takes scalars, or a tensor first; write {}(a, b)", name, pairwise));
                    const Expr scalar = asScalar(value, call.role("values"));
                    result =
                        &value == &values.front() ? scalar : ir::elementwise(call.builder, pairwise, {result, scalar});
                }
                return objectOf(result);
            }};
}

} // namespace

Functions arithmeticFunctions() {
    Functions functions{
        withAlpha("add"),
        withAlpha("sub"),
        extremeOf("max", "maximum", ReduceKind::Max),
        extremeOf("min", "minimum", ReduceKind::Min),
        ofMath("math.pow", "math pow"),
        ofMath("math.remainder", "math remainder"),
        {"round", "input; decimals?", round},
        {"clamp", "input, min?, max?", clamp},
        {"div", "input, other; rounding_mode?", divide},
        {"gelu", "input, approximate?", gelu},
        {"where", "condition, input, other",
         [](const Call& c) {
             return objectOf(ir::where(c.builder, c.operand("condition"), c.operand("input"), c.operand("other")));
         }},
        {"masked_fill", "input, mask, value",
         [](const Call& c) {
             return objectOf(ir::maskedFill(c.builder, c.input(), c.operand("mask"), c.operand("value")));
         }},
        {"matmul", "input, other",
         [](const Call& c) { return objectOf(ir::matmul(c.builder, c.input(), c.tensor("other"))); }},
        {"einsum", "equation, *operands", einsum},
    };
    for (const ir::Elementwise& row : ir::elementwiseFunctions())
        if (row.name.find(' ') == std::string_view::npos)
            functions.push_back(fromTable(row));
    return functions;
}

} // namespace tileroll::language
