// Runs `compute` on symbolic tensors, so that each operation adds its values to a Program.
#pragma once

#include "description/call.hpp"
#include "description/parser.hpp"

#include <map>
#include <unordered_map>

namespace tileroll::language {

/// Each operand, operation and element of a tuple is a step. Tuples can double, so the text's length is no bound.
constexpr std::size_t maxSteps = 1'000'000;

using Names = std::unordered_map<std::string, Object>;

/// Ends a message about a name that is not among them.
std::string suggestionAmong(const Names& names, std::string_view name);

class Evaluator {
public:
    /// While it lives, the builder's requirements get their places from it, if the source has a name.
    Evaluator(ir::Builder& builder, Names& names, const Source& source);
    ~Evaluator();
    Evaluator(const Evaluator&) = delete;
    Evaluator& operator=(const Evaluator&) = delete;

    /// Gives what a `return` in it gave. A definition must outlive the evaluator.
    std::optional<Object> run(const Syntax& statement);
    /// Runs a function that `run` has defined.
    Object callDefined(const std::string& name, const Written& written);
    /// `unpacked` is the number of names that will take the result.
    Object evaluate(const Syntax& node, std::optional<std::int64_t> unpacked = {});

    /// Runs `work`, whose errors and requirements belong to this place.
    template <class Work>
    auto at(std::size_t offset, Work&& work) {
        offset_ = offset;
        return source_.at(offset, work);
    }

private:
    struct Defined {
        const Syntax* syntax;
        Names defaults{};
        bool isRunning = false;
    };

    std::optional<Object> runLoop(const Syntax& loop);
    void define(const Syntax& definition);
    static Names bindArguments(const Defined& function, const Written& written);
    bool isDefined(const Syntax& callee) const;
    void countSteps(std::size_t offset, std::size_t count);
    /// Null if neither the present function nor the top level has it.
    const Object* find(const std::string& name) const;
    Object lookUp(const Syntax& name) const;
    bool isModule(const Syntax& node) const;
    bool isMethodCall(const Syntax& call) const;
    /// The part of `node` to evaluate after those that gave `operands`; null once there are enough.
    const Syntax* nextOperand(const Syntax& node, const Objects& operands);
    const Syntax* nextArgument(const Syntax& call, std::size_t evaluated);
    Object combine(const Syntax& node, const Objects& operands, std::optional<std::int64_t> unpacked);
    Object combineCall(const Syntax& node, const Objects& operands, std::optional<std::int64_t> unpacked);
    void append(const Syntax& element, const Object& value, Objects& all) const;
    Object asIndex(const Syntax& node, const Object& index);
    void assign(const Syntax& target, Object value, bool isInPlace = false);
    void unpack(const Syntax& targets, const Object& value);

    ir::Builder& builder_;
    Names& names_;
    const Source& source_;
    std::size_t offset_ = 0;
    std::size_t steps_ = 0;
    ir::Builder::Message outerPlace_;
    std::map<std::string, Defined> defined_;
    /// Those of the function that is running, or else `names_`.
    Names* locals_ = &names_;
};

} // namespace tileroll::language
