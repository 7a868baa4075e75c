#include "description/object.hpp"

#include "description/source.hpp"
#include "support/check.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace tileroll::language {
namespace {

[[noreturn]] void refuse(const Object& object, std::string_view role, std::string_view expected,
                         std::string_view advice = {}) {
    if (const auto* star = object.as<Axis>())
        throw Error(fmt::format("{} must be {}, but *{} stands for any number of axes; x.numel() counts their elements",
                                role, expected, star->star));
    if (object.as<Unsigned>())
        throw Error("this integer needs more than 64 bits with its sign, so it serves only as a seed; write it as a "
                    "float, or in hexadecimal");
    throw Error(fmt::format("{} must be {}, not {}{}", role, expected, describe(object), advice));
}

Object markAsList(ir::Builder& builder, Object object) {
    if (const auto* tensor = object.as<ir::Tensor>())
        object.value = ir::asList(builder, *tensor);
    if (const auto* tuple = object.as<Tuple>()) {
        Objects elements = **tuple;
        for (Object& element : elements)
            if (!element.as<Tuple>())
                element = markAsList(builder, element);
        object.value = objectOf(std::move(elements)).value;
    }
    object.isList = true;
    return object;
}

Objects forAllItems(const ir::Builder& builder, Objects objects, bool entersTuples) {
    for (Object& object : objects) {
        if (auto* scalar = std::get_if<Expr>(&object.value))
            *scalar = builder.forAllItems(*scalar);
        if (auto* star = std::get_if<Axis>(&object.value))
            star->size = builder.forAllItems(star->size);
        if (auto* slice = std::get_if<ir::Slice>(&object.value))
            for (Expr* part : {&slice->start, &slice->stop, &slice->step})
                *part = *part ? builder.forAllItems(*part) : *part;
        if (const auto* tuple = object.as<Tuple>(); tuple && entersTuples)
            object = objectOf(forAllItems(builder, **tuple, false));
    }
    return objects;
}

} // namespace

Object objectOf(const ir::Operand& operand) {
    if (const auto* tensor = std::get_if<ir::Tensor>(&operand))
        return {*tensor, tensor->perItem};
    return {std::get<Expr>(operand)};
}

Object objectOf(Objects elements) {
    const bool isList = std::ranges::any_of(elements, &Object::isList);
    return {std::make_shared<const Objects>(std::move(elements)), isList};
}

Object objectOf(const ir::Shape& shape) {
    Objects sizes;
    for (const Axis& axis : shape)
        sizes.push_back(ir::isStar(axis) ? Object{axis} : objectOf(axis.size));
    return objectOf(std::move(sizes));
}

Object objectOf(const std::vector<ir::Tensor>& tensors) {
    Objects elements;
    for (const ir::Tensor& tensor : tensors)
        elements.push_back(objectOf(tensor));
    return objectOf(std::move(elements));
}

Object withIndices(const ir::Tensor& values, const ir::Tensor& indices) {
    Object pair = objectOf(std::vector{values, indices});
    pair.hasIndices = true;
    return pair;
}

Expr constantOf(const Scalar& number) {
    return std::visit(Overloaded{[](bool truth) { return boolean(truth); }, [](std::int64_t n) { return Expr(n); },
                                 [](double x) { return real(DataType::F64, x); }},
                      number);
}

Object perform(ir::Builder& builder, const Objects& operands, const std::function<Object(const Objects&)>& operation) {
    const Object result = operation(operands);
    if (std::ranges::any_of(operands, &Object::isList))
        return result.as<ir::ElementType>() ? result : markAsList(builder, result);
    return result.isList ? operation(forAllItems(builder, operands, true)) : result;
}

std::string describe(const Object& object) {
    return std::visit(
        Overloaded{[](const None&) -> std::string { return "None"; },
                   [](const Expr& scalar) { return ir::describe(ir::Operand(scalar)); },
                   [](const ir::Tensor& tensor) { return ir::describe(tensor); },
                   [](const Tuple& tuple) { return fmt::format("a tuple of {}", tuple->size()); },
                   [](const Axis& star) { return "*" + star.star; },
                   [](const ir::ElementType& type) { return fmt::format("the type {}", nameOf(type.type)); },
                   [](const ir::Slice&) -> std::string { return "a slice"; },
                   [](const ir::Ellipsis&) -> std::string { return "'...'"; },
                   [](const Unsigned&) -> std::string { return "an int of 2^63 or more"; },
                   [](const std::string& text) { return "the string " + inQuotes(text); }},
        object.value);
}

ir::Tensor asTensor(const Object& object, std::string_view role) {
    if (!object.as<ir::Tensor>())
        refuse(object, role, "a tensor", object.as<Expr>() ? "; tensor(x) makes one" : "");
    return *object.as<ir::Tensor>();
}

ir::Operand asOperand(const Object& object, std::string_view role) {
    if (const auto* tensor = object.as<ir::Tensor>())
        return *tensor;
    if (!object.as<Expr>())
        refuse(object, role, "a tensor or a number");
    return *object.as<Expr>();
}

Expr asScalar(const Object& object, std::string_view role) {
    if (!object.as<Expr>())
        refuse(object, role, "a number");
    return *object.as<Expr>();
}

Expr asInteger(const Object& object, std::string_view role) {
    const auto* scalar = object.as<Expr>();
    if (!scalar || !scalar->type().isIndex)
        refuse(object, role, "an int", scalar && scalar->type() == Type(DataType::F64) ? "; divide with //" : "");
    return *scalar;
}

Expr asCondition(const Object& object, std::string_view role) {
    if (!object.as<Expr>())
        refuse(object, role, "a scalar",
               object.as<ir::Tensor>() ? "; on tensors, write where(c, a, b), &, | and ~" : "");
    const Expr& scalar = *object.as<Expr>();
    return scalar.type().isIndex ? logicalNot(equal(scalar, 0)) : cast(DataType::Bool, scalar);
}

std::int64_t asConstant(const Object& object, std::string_view role) {
    const Expr value = asInteger(object, role);
    if (!value.asInteger())
        throw Error(fmt::format("{} must be a constant, not {}", role, toString(value)));
    return *value.asInteger();
}

ir::ElementType asType(const Object& object, std::string_view role) {
    if (!object.as<ir::ElementType>())
        refuse(object, role, "a type such as f32");
    return *object.as<ir::ElementType>();
}

ir::Shape asShape(const Object& object, std::string_view role) {
    ir::Shape shape;
    for (const Object& size : elementsOf(object))
        shape.push_back(size.as<Axis>() ? *size.as<Axis>() : Axis{asInteger(size, fmt::format("a size in {}", role))});
    ir::checkLimits(shape);
    return shape;
}

Objects elementsOf(const Object& object) {
    return object.as<Tuple>() ? **object.as<Tuple>() : Objects{object};
}

} // namespace tileroll::language
