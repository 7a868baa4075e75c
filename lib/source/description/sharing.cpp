#include "description/sharing.hpp"

#include <algorithm>

namespace tileroll::language {
namespace {

using Spellings = std::set<std::string_view>;

/// Some of them copy, depending on strides that a description does not show.
const Spellings viewNames{"T",         "contiguous", "data",      "detach",     "expand",  "expand_as", "flatten",
                          "mT",        "permute",    "reshape",   "reshape_as", "squeeze", "t",         "transpose",
                          "unflatten", "unfold",     "unsqueeze", "view",       "view_as"};
const Spellings pieceNames{"chunk", "split", "unbind"};
/// They give the tensor itself if it has the type already.
const Spellings castNames{"bfloat16", "bool", "double", "float", "half", "int", "long", "to", "type_as"};

} // namespace

Object computedFrom(ir::Builder& builder, const Objects& operands, Object result) {
    if (!result.as<ir::Tensor>())
        return result;
    for (const Object& operand : operands) {
        operand.alias.warnIfChanged(builder);
        if (const auto* tuple = operand.as<Tuple>())
            for (const Object& element : **tuple)
                element.alias.warnIfChanged(builder);
    }
    result.alias = Alias::ofNewMemory();
    return result;
}

Object partsOf(const Object& whole, Object result) {
    if (!result.as<Tuple>()) {
        result.alias = whole.alias.ofPart();
        return result;
    }
    Objects parts = elementsOf(result);
    for (Object& part : parts)
        part.alias = whole.alias.ofPart();
    result.value = objectOf(std::move(parts)).value;
    return result;
}

Object resultOfCall(ir::Builder& builder, std::string_view name, const Objects& operands, Object result) {
    const auto* input = operands.empty() ? nullptr : operands.front().as<ir::Tensor>();
    const auto* tensor = result.as<ir::Tensor>();
    if (input && pieceNames.contains(name))
        return partsOf(operands.front(), std::move(result));
    if (input && tensor && (viewNames.contains(name) || (castNames.contains(name) && input->type == tensor->type))) {
        result.alias = operands.front().alias;
        return result;
    }
    return computedFrom(builder, name.ends_with("_like") ? Objects{} : operands, std::move(result));
}

Object resultOfSubscript(ir::Builder& builder, const Object& object, const Object& index, Object result) {
    if (!object.as<ir::Tensor>())
        return result;
    const bool gathers = std::ranges::any_of(elementsOf(index), [](const Object& x) { return x.as<ir::Tensor>(); });
    return gathers ? computedFrom(builder, {object, index}, std::move(result)) : partsOf(object, std::move(result));
}

} // namespace tileroll::language
