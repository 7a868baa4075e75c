#include "export/c_text.hpp"

#include <tileroll/error.hpp>

#include <fmt/format.h>

#include <cmath>

namespace tileroll {

std::string_view cTypeOf(Type type) {
    switch (type.element) {
    case DataType::Bool: return "bool";
    case DataType::I8: return "int8_t";
    case DataType::U8: return "uint8_t";
    case DataType::I16: return "int16_t";
    case DataType::I32: return "int32_t";
    case DataType::I64: return "int64_t";
    case DataType::F32: return "float";
    case DataType::F64: return "double";
    default: throw InternalError("internal error: the host has no " + std::string(nameOf(type.element)));
    }
}

std::string literalOf(const Expr& constant) {
    if (constant.type().element == DataType::Bool)
        return constant.isTrue() ? "true" : "false";
    if (const auto value = constant.asInteger())
        return *value == INT64_MIN ? "INT64_MIN" : std::to_string(*value);
    const double value = *constant.asFloat();
    const std::string text = std::isnan(value)   ? "NAN"
                             : std::isinf(value) ? (value < 0 ? "-INFINITY" : "INFINITY")
                                                 : fmt::format("{:#}", value);
    return fmt::format("{}({})", constant.type().element == DataType::F64 ? "double" : "float", text);
}

std::string literalOf(std::string_view text) {
    std::string literal = "\"";
    for (const char letter : text)
        if (letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\' && letter != '?')
            literal += letter;
        else
            literal += fmt::format("\\{:03o}", static_cast<unsigned char>(letter));
    return literal + '"';
}

} // namespace tileroll
