// Calls of the language's functions, with Python's rules for arguments.
#pragma once

#include "description/object.hpp"

#include <map>

namespace tileroll::language {

/// The arguments as they were written. A method's object is the first.
struct Written {
    Objects positional{};
    std::vector<std::pair<std::string, Object>> keywords{};
    /// How many names the result is unpacked into.
    std::optional<std::int64_t> unpacked{};
    bool isMethod = false;
};

/// Arguments matched to a function's parameters. One that is None counts as left out.
class Call {
public:
    /// `parameters` is like "input, *shape, dim|axis?": `*` takes all further positional arguments as a tuple, `|`
    /// gives another name, and `?` makes one optional. Those after ";" can be given only by name.
    Call(ir::Builder& target, std::string_view function, std::string_view parameters, const Written& written);

    ir::Builder& builder;
    const std::optional<std::int64_t> unpacked;

    bool has(std::string_view name) const { return !(*this)[name].isNone(); }
    const Object& operator[](std::string_view name) const;
    /// "'dim' of sum"
    std::string role(std::string_view name) const;

    ir::Tensor input() const { return tensor("input"); }
    ir::Tensor tensor(std::string_view name) const { return asTensor((*this)[name], role(name)); }
    ir::Operand operand(std::string_view name) const { return asOperand((*this)[name], role(name)); }
    Expr scalar(std::string_view name, const Expr& otherwise = {}) const;
    ir::Shape shape(std::string_view name) const { return asShape((*this)[name], role(name)); }
    std::optional<ir::ElementType> type(std::string_view name) const;
    std::int64_t constant(std::string_view name, std::int64_t otherwise = 0) const;
    std::vector<std::int64_t> constants(std::string_view name) const;
    bool flag(std::string_view name, bool otherwise = false) const;
    /// One of `choices`, of which the first is the default.
    std::string choice(std::string_view name, const std::vector<std::string>& choices) const;
    /// The axis of the input that `name` gives, or else its first.
    int axis(std::string_view name) const { return ir::axisAt(input().shape, constant(name)); }
    /// `seed`, which is 0 if left out.
    ir::Operand seed() const;

private:
    std::string_view function_;
    std::map<std::string_view, Object> arguments_;
};

struct Function {
    std::string_view name;
    std::string parameters;
    std::function<Object(const Call&)> run;
    /// It crosses between a list and a single tensor, and so decides for itself which its result is.
    bool crossesItems = false;
};
using Functions = std::vector<Function>;

// The tables. To add a function, add a row.
Functions arithmeticFunctions();
Functions tensorFunctions();
Functions viewFunctions();
Functions reductionFunctions();
Functions scatterFunctions();
Functions orderFunctions();
Functions randomFunctions();
Functions windowFunctions();
Functions sequenceFunctions();
Functions composedFunctions();

/// Throws Error if there is no such function, with what to write instead.
const Function& functionNamed(std::string_view name);
bool isFunction(std::string_view name);
Object callFunction(ir::Builder& builder, std::string_view name, const Written& written);

} // namespace tileroll::language
