// Python's operators, attributes and subscripts on objects.
#pragma once

#include "description/object.hpp"

namespace tileroll::language {

/// "+", "and", "not" and the rest, on one operand or two.
Object applyOperator(ir::Builder& builder, std::string_view sign, const Objects& operands);
/// What `target sign= value` assigns.
Object update(ir::Builder& builder, std::string_view sign, const Object& target, const Object& value);
/// `ifTrue if condition else ifFalse`
Object conditional(ir::Builder& builder, const Object& condition, const Object& ifTrue, const Object& ifFalse);
Object attribute(ir::Builder& builder, const Object& object, std::string_view name);
/// From its start, stop and step.
Object sliceOf(const Objects& parts);
std::vector<ir::Subscript> subscriptsOf(const Object& index);
Object subscript(ir::Builder& builder, const Object& object, const Object& index);
/// `object` after `object[index] = value`.
Object withItem(ir::Builder& builder, const Object& object, const Object& index, const Object& value);

} // namespace tileroll::language
