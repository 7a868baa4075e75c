// Which results PyTorch makes views of their operands: see alias.hpp. Each function gives `result` with its alias.
#pragma once

#include "description/object.hpp"

namespace tileroll::language {

/// Reads the operands, and has memory of its own.
Object computedFrom(ir::Builder& builder, const Objects& operands, Object result);
/// A tensor, or a tuple of them, cut from `whole`.
Object partsOf(const Object& whole, Object result);
/// Of a function or an attribute.
Object resultOfCall(ir::Builder& builder, std::string_view name, const Objects& operands, Object result);
Object resultOfSubscript(ir::Builder& builder, const Object& object, const Object& index, Object result);

} // namespace tileroll::language
