// Changes to a whole Program.
#pragma once

#include "program/program.hpp"

#include <map>

namespace tileroll::ir {

/// A value's sizes, then the expressions of its operation.
std::vector<Expr> expressionsOf(const Value& value);
void rewriteExpressions(Value& value, const std::function<Expr(const Expr&)>& rewrite);
/// Whether a Map's body or an index has an Operand variable.
bool usesOperands(const Expr& e);
/// Whether it is a view that shows every element of its operand, all equally often.
bool isBroadcast(const Program& program, const Value& value);

ValueId append(Program& program, Value value);
/// Gives `rebuild` each value in turn, with its operands in the new program. It appends what takes the value's place.
Program withValuesRebuilt(const Program& program, const std::function<ValueId(Program&, Value)>& rebuild);

/// Its message, with the expressions written out.
std::string describe(const Requirement& requirement);
/// With `show`'s text for each expression.
std::string describe(const Requirement& requirement, const std::function<std::string(const Expr&)>& show);

/// The scalar inputs, and the size symbols of the inputs' shapes, by name.
std::map<std::string, Expr> symbolsOf(const Program& program);
bool hasListInput(const Program& program);

/// Everywhere, the bounds of other variables too. Throws Error if a requirement turns out false.
void replaceVariables(Program& program, const Substitution& replacements);
/// Simplifies shapes and indices by the least sizes that the requirements allow. Where `x[..., 2:4]` must have size 2,
/// K is at least 4, and the size max(K - 4, 0) of `x[..., 4:]` is K - 4.
void useRequiredBounds(Program& program);
/// Drops views that change nothing, and the values and device splits on which no output depends.
void dropUnusedValues(Program& program);

} // namespace tileroll::ir
