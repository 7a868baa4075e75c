// Casts, makers and questions about sizes.
#include "description/call.hpp"
#include "description/yaml.hpp"

#include <fmt/format.h>

namespace tileroll::language {
namespace {

/// The most numbers in `tensor([...])`, each of which is a select in the kernel.
constexpr std::size_t maxListed = 1024;

Object to(const Call& call) {
    const bool isStochastic = call.choice("rounding", {"nearest", "stochastic"}) == "stochastic";
    if (call.has("seed") && !isStochastic)
        throw Error("a seed serves only rounding=\"stochastic\"");
    // x.to(y.device)
    if (!call.has("dtype") && !isStochastic)
        return objectOf(call.input());
    const auto* model = call["dtype"].as<ir::Tensor>();
    const ir::ElementType type =
        model ? ir::elementTypeOf(call.builder, *model) : asType(call["dtype"], call.role("dtype"));
    if (!isStochastic)
        return objectOf(ir::castTo(call.builder, call.input(), type));
    return objectOf(ir::castStochastically(call.builder, call.input(), type, call.seed()));
}

/// `x.float()`, which on a scalar is Python's `float(x)`.
Function castNamed(std::string_view name, DataType type, std::optional<Type> scalarType = {}) {
    return {name, "input", [=](const Call& call) {
                Object input = call["input"];
                if (const auto* text = input.as<std::string>())
                    if (const auto number = parseScalar(*text))
                        input.value = constantOf(*number);
                if (scalarType && input.as<Expr>())
                    return objectOf(cast(*scalarType, *input.as<Expr>()));
                return objectOf(ir::castTo(call.builder, call.input(), {type}));
            }};
}

void collect(const Object& object, std::size_t depth, const ir::Shape& shape, std::vector<Expr>& scalars) {
    const auto* tuple = object.as<Tuple>();
    if (depth == shape.size() ? tuple != nullptr : !tuple || shape[depth].size != Expr(std::ssize(**tuple)))
        throw Error("the rows of tensor([...]) must be equally long");
    if (!tuple)
        scalars.push_back(asScalar(object, "an element of tensor(...)"));
    else
        for (const Object& element : **tuple)
            collect(element, depth + 1, shape, scalars);
}

Object tensor(const Call& call) {
    if (const auto* given = call["data"].as<ir::Tensor>())
        return objectOf(call.has("dtype") ? ir::castTo(call.builder, *given, *call.type("dtype")) : *given);
    ir::Shape shape;
    for (const Tuple* row = call["data"].as<Tuple>(); row;
         row = (*row)->empty() ? nullptr : (*row)->front().as<Tuple>()) {
        shape.push_back({std::ssize(**row)});
        ir::checkLimits(shape);
        if (*ir::elementCount(shape).asInteger() > std::int64_t{maxListed})
            throw Error(fmt::format("tensor([...]) takes at most {} numbers; make more an input", maxListed));
    }
    std::vector<Expr> scalars;
    collect(call["data"], 0, shape, scalars);
    if (scalars.empty())
        scalars = {real(DataType::F64, 0)};
    return objectOf(ir::fromScalars(call.builder, shape, scalars, call.type("dtype")));
}

Object arange(const Call& call) {
    if (!call.has("start") && !call.has("end"))
        throw Error("arange needs 'end'");
    const Expr start = call.has("end") ? call.scalar("start", 0) : 0;
    const Expr end = call.scalar(call.has("end") ? "end" : "start");
    return objectOf(ir::arange(call.builder, start, end, call.scalar("step", 1), call.type("dtype")));
}

/// `fill` is no expression where the call gives it.
Function filled(std::string_view name, const char* parameters, const Expr& fill) {
    return {name, parameters, [=](const Call& call) {
                const std::vector value{call.scalar("fill_value", fill)};
                if (!call.has("input"))
                    return objectOf(ir::fromScalars(call.builder, call.shape("size"), value, call.type("dtype")));
                const ir::Tensor model = call.input();
                const auto type = call.type("dtype").value_or(ir::ElementType{model.type, model.typeFrom});
                return objectOf(ir::fromScalars(call.builder, model.shape, value, type));
            }};
}

Object size(const Call& call) {
    const ir::Shape shape = call.input().shape;
    return call.has("dim") ? objectOf(shape[call.axis("dim")].size) : objectOf(shape);
}

Object rank(const Call& call) {
    const ir::Tensor x = call.input();
    if (ir::starOf(x.shape))
        throw Error(describe(x) + " has any number of axes; count dims from the end, as in -1");
    return objectOf(Expr(ir::rankOf(x.shape)));
}

Object length(const Call& call) {
    const auto* tuple = call["input"].as<Tuple>();
    if (call["input"].isPieces)
        call.builder.warn("these pieces are a list here, so len gives each one's first size, not their number");
    if (!tuple)
        return objectOf(call.input().shape[call.axis("dim")].size);
    for (const Object& element : **tuple)
        if (element.as<Axis>())
            throw Error("a shape with a * has any number of axes");
    return objectOf(Expr(std::ssize(**tuple)));
}

} // namespace

Functions tensorFunctions() {
    const Expr nought = real(DataType::F64, 0), one = real(DataType::F64, 1);
    // finfo(type).max is an attribute of the type.
    const auto limits = [](const Call& c) { return Object{*c.type("type")}; };
    return {
        {"to", "input, dtype?; rounding?, seed?, device?", to},
        {"type_as", "input, dtype|other|tensor", to},
        castNamed("float", DataType::F32, DataType::F64),
        castNamed("double", DataType::F64),
        castNamed("half", DataType::F16),
        castNamed("bfloat16", DataType::BF16),
        castNamed("int", DataType::I32, Type::index()),
        castNamed("long", DataType::I64),
        castNamed("bool", DataType::Bool, DataType::Bool),
        {"finfo", "type", limits},
        {"iinfo", "type", limits},

        {"tensor", "data; dtype?, device?", tensor},
        {"arange", "start?, end?, step?; dtype?, device?", arange},
        filled("full", "size, fill_value|value; dtype?, device?", {}),
        filled("zeros", "*size; dtype?, device?", nought),
        filled("ones", "*size; dtype?, device?", one),
        filled("full_like", "input, fill_value|value; dtype?, device?", {}),
        filled("zeros_like", "input; dtype?, device?", nought),
        filled("ones_like", "input; dtype?, device?", one),

        {"size", "input, dim?", size},
        {"numel", "input", [](const Call& c) { return objectOf(ir::elementCount(c.input().shape)); }},
        {"dim", "input", rank},
        {"len", "input", length},
    };
}

} // namespace tileroll::language
