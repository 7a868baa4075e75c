// Runs `compute` on symbolic tensors, so that each operation adds its values to a Program.
#pragma once

#include "description/call.hpp"
#include "description/parser.hpp"

#include <unordered_map>

namespace tileroll::language {

using Names = std::unordered_map<std::string, Object>;

/// Ends a message about a name that is not among them.
std::string suggestionAmong(const Names& names, std::string_view name);

class Evaluator {
public:
    /// While it lives, the builder's requirements get their places from it.
    Evaluator(ir::Builder& builder, Names& names, const Source& source);
    ~Evaluator();
    Evaluator(const Evaluator&) = delete;
    Evaluator& operator=(const Evaluator&) = delete;

    void run(const Syntax& statement);
    /// `unpacked` is the number of names that will take the result.
    Object evaluate(const Syntax& node, std::optional<std::int64_t> unpacked = {});

    /// Runs `work`, whose errors and requirements belong to this place.
    template <class Work>
    auto at(std::size_t offset, Work&& work) {
        offset_ = offset;
        return source_.at(offset, work);
    }

private:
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
};

} // namespace tileroll::language
