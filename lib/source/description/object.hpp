// What an expression of `compute` evaluates to.
#pragma once

#include "description/alias.hpp"
#include "program/casts.hpp"
#include "program/indexing.hpp"

#include <tileroll/arguments.hpp>

namespace tileroll::language {

struct Object;
using Objects = std::vector<Object>;

struct None {};
/// An integer from 2^63 to 2^64 - 1, by its bits. It serves only as a seed.
struct Unsigned {
    std::int64_t bits;
};
/// Shared, so that nesting one in another costs nothing.
using Tuple = std::shared_ptr<const Objects>;

struct Object {
    /// An Expr is a scalar, and an Axis the `*S` in a shape.
    std::variant<None, Expr, ir::Tensor, Tuple, Axis, ir::ElementType, ir::Slice, ir::Ellipsis, std::string, Unsigned>
        value{};
    /// It was worked out from a list, even if it is the same for every item, as `x.size(0)` may be. A size symbol was
    /// not, even if it can differ.
    bool isList = false;
    /// A list straight from `unbind` or `split`, which in PyTorch is a tuple.
    bool isPieces = false;
    /// A pair that also answers to `.values` and `.indices`.
    bool hasIndices = false;
    Alias alias{};

    template <class T>
    const T* as() const {
        return std::get_if<T>(&value);
    }
    bool isNone() const { return as<None>() != nullptr; }
};

Object objectOf(const ir::Operand& operand);
Object objectOf(Objects elements);
Object objectOf(const ir::Shape& shape);
Object objectOf(const std::vector<ir::Tensor>& tensors);
Object withIndices(const ir::Tensor& values, const ir::Tensor& indices);
Expr constantOf(const Scalar& number);

/// Runs an operation, whose result is a list if an operand is. A size symbol makes it one only while it can differ
/// from item to item: after `y = cat(x)` of `list f32[n, D]`, `y / D` is one tensor.
Object perform(ir::Builder& builder, const Objects& operands, const std::function<Object(const Objects&)>& operation);

std::string describe(const Object& object);

// Each throws Error if the object is something else. `role` names it in the message: "'dim' of sum".

ir::Tensor asTensor(const Object& object, std::string_view role);
ir::Operand asOperand(const Object& object, std::string_view role);
Expr asScalar(const Object& object, std::string_view role);
Expr asInteger(const Object& object, std::string_view role);
/// Python's truth of a scalar.
Expr asCondition(const Object& object, std::string_view role);
std::int64_t asConstant(const Object& object, std::string_view role);
ir::ElementType asType(const Object& object, std::string_view role);
ir::Shape asShape(const Object& object, std::string_view role);
/// A tuple's elements, or the object alone.
Objects elementsOf(const Object& object);

} // namespace tileroll::language
