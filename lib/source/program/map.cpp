#include "program/map.hpp"

#include "program/views.hpp"

#include <algorithm>
#include <array>

namespace tileroll::ir {
namespace {

int kindOf(DataType type) {
    return isFloat(type) ? 2 : isInteger(type) ? 1 : 0;
}

DataType defaultTypeOf(const Expr& scalar) {
    const DataType type = scalar.type().element;
    return isFloat(type) ? DataType::F32 : type;
}

std::string cannotBroadcast(const std::vector<Operand>& operands) {
    std::string tensors;
    for (const Operand& operand : operands)
        if (const auto* tensor = std::get_if<Tensor>(&operand))
            tensors += (tensors.empty() ? "" : " with ") + describe(*tensor);
    return "cannot broadcast " + tensors;
}

} // namespace

std::string describe(const Operand& operand) {
    if (const auto* tensor = std::get_if<Tensor>(&operand))
        return describe(*tensor);
    constexpr std::array names{"a bool", "an int", "a float"};
    return names[kindOf(std::get<Expr>(operand).type().element)];
}

DataType promote(DataType a, DataType b) {
    if (a == b)
        return a;
    a = arithmeticType(a);
    b = arithmeticType(b);
    if (kindOf(a) != kindOf(b))
        return kindOf(a) > kindOf(b) ? a : b;
    if (a == b || sizeOf(a) != sizeOf(b))
        return sizeOf(a) > sizeOf(b) ? a : b;
    return isFloat(a) ? DataType::F32 : DataType::I16;
}

DataType resultType(const std::vector<Operand>& operands) {
    // Tensors with axes, tensors without, scalars.
    std::array<DataType, 3> tiers{DataType::Bool, DataType::Bool, DataType::Bool};
    for (const Operand& operand : operands) {
        const auto* tensor = std::get_if<Tensor>(&operand);
        DataType& tier = tiers[!tensor ? 2 : tensor->shape.empty() ? 1 : 0];
        tier = promote(tier, tensor ? arithmeticType(tensor->type) : defaultTypeOf(std::get<Expr>(operand)));
    }
    return std::ranges::max(tiers, {}, kindOf);
}

Expr convert(DataType type, const Expr& element) {
    return isNarrowFloat(type) ? cast(DataType::F32, element) : cast(computeType(type), cast(type, element));
}

Expr roundTo(DataType type, const Expr& element) {
    const Expr converted = convert(type, element);
    return isNarrowFloat(type) ? cast(DataType::F32, cast(type, converted)) : converted;
}

Tensor mapOver(Builder& builder, const Shape& shape, const std::vector<Operand>& operands, DataType type,
               const std::function<Expr(const Elements&)>& formula) {
    std::vector<Tensor> tensors;
    std::map<std::pair<ValueId, bool>, int> numbers;
    Elements elements;
    bool perItem = false;
    for (const Operand& operand : operands) {
        const auto* tensor = std::get_if<Tensor>(&operand);
        if (!tensor) {
            perItem |= elements.emplace_back(std::get<Expr>(operand)).perItem();
            continue;
        }
        Tensor full = broadcastTo(builder, *tensor, shape, [&] { return cannotBroadcast(operands); });
        const auto [number, isNew] = numbers.try_emplace({full.id, full.isDetached}, static_cast<int>(tensors.size()));
        elements.push_back(operandVariable(number->second, full.type));
        if (isNew)
            tensors.push_back(std::move(full));
    }
    return builder.add(Map{formula(elements)}, tensors, type, shape, perItem);
}

Tensor map(Builder& builder, const std::vector<Operand>& operands, DataType type,
           const std::function<Expr(const Elements&)>& formula) {
    Shape shape;
    for (const Operand& operand : operands)
        if (const auto* tensor = std::get_if<Tensor>(&operand))
            shape = commonShape(shape, tensor->shape);
    return mapOver(builder, shape, operands, type, formula);
}

Tensor asList(Builder& builder, const Tensor& x) {
    if (x.perItem)
        return x;
    Tensor list = builder.add(Map{operandVariable(0, x.type)}, {x}, x.type, x.shape, true);
    list.isRounded = x.isRounded;
    list.typeFrom = x.typeFrom;
    return list;
}

} // namespace tileroll::ir
