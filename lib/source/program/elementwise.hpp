// PyTorch's elementwise functions, and Python's operators on tensors and scalars.
#pragma once

#include "program/map.hpp"

namespace tileroll::ir {

/// A function whose operands are all converted to one type.
struct Elementwise {
    enum class Kind : std::uint8_t {
        /// The result has the operands' promoted type.
        Arithmetic,
        /// The same, where it is always within that type's range.
        Closed,
        /// Integers become f32.
        Floating,
        /// Only for integers and bools.
        Bitwise,
        /// Leaves integers alone, and makes an `int` of a `float` as Python does.
        Rounding,
        /// The result is a bool.
        Test,
    };

    std::string_view name;
    /// PyTorch's names for the operands, comma-separated.
    std::string_view parameters;
    Kind kind;
    Expr (*formula)(const Elements&);
    /// The operation on two `int` scalars, where there is one.
    std::optional<Op> onIntegers{};
    /// For the last operands.
    std::vector<double> defaults{};
};

const std::vector<Elementwise>& elementwiseFunctions();

/// One of `elementwiseFunctions`. With no tensor among the operands, the result is a scalar.
Operand elementwise(Builder& builder, std::string_view name, const std::vector<Operand>& operands);
/// The same, where an operand is a tensor.
inline Tensor applied(Builder& builder, std::string_view name, const std::vector<Operand>& operands) {
    return std::get<Tensor>(elementwise(builder, name, operands));
}
Operand where(Builder& builder, const Operand& condition, const Operand& ifTrue, const Operand& ifFalse);
Tensor maskedFill(Builder& builder, const Tensor& x, const Operand& mask, const Operand& value);

} // namespace tileroll::ir
