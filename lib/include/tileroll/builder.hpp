// Builds a Program in code, with the functions and the meaning of a description's `compute`.
//
//     ProgramBuilder b("scale", {{"x", "list f32[M, N]"}, {"a", "float"}});
//     const auto y = b["x"].call("softmax", {}, {{"dim", -1}}) * b["a"];
//     const Program program = b.build({{"y", y}});
//
// Every mistake throws Error at once. A builder and its values belong to one thread at a time.
#pragma once

#include <tileroll/arguments.hpp>
#include <tileroll/program.hpp>

#include <concepts>
#include <initializer_list>
#include <utility>

namespace tileroll {

class ProgramBuilder {
public:
    class Value;
    using Named = std::vector<std::pair<std::string, Value>>;
    using Texts = std::vector<std::pair<std::string, std::string>>;

    /// `inputs` and `layouts` are those blocks of a description.
    ProgramBuilder(std::string name, const Texts& inputs, const Texts& layouts = {});

    /// An input, a size symbol, "item_index", or any expression of them as `compute` would have it.
    Value operator[](std::string_view expression) const;
    Value call(std::string_view function, const std::vector<Value>& arguments) const;
    Value call(std::string_view function, const std::vector<Value>& arguments, const Named& keywords) const;
    /// An output with an input's name is in place. The builder can go on, and build other programs.
    Program build(const Named& outputs, const Schedule& schedule = {}) const;

    // Internal.
    struct State;

private:
    std::shared_ptr<State> state_;
};

/// A tensor, a scalar, a type, a string, a tuple, a part of an index, or None. Immutable and cheap to copy.
class ProgramBuilder::Value {
public:
    /// None.
    Value();
    Value(Scalar number);
    template <std::integral Integer>
    Value(Integer number) : Value(std::same_as<Integer, bool> ? Scalar(number != 0) : Scalar(std::int64_t(number))) {}
    Value(double number) : Value(Scalar(number)) {}
    Value(DataType type);
    Value(const char* text);

    static Value tuple(const std::vector<Value>& elements);
    static Value slice(const Value& start = {}, const Value& stop = {}, const Value& step = {});
    static Value ellipsis();

    /// `x.function(arguments, keywords)`
    Value call(std::string_view function, const std::vector<Value>& arguments = {}, const Named& keywords = {}) const;
    /// "shape", "dtype", "T" or "mT".
    Value attribute(std::string_view name) const;
    Value operator[](const Value& index) const;
    Value operator[](std::initializer_list<Value> index) const { return (*this)[tuple(index)]; }
    /// What `x` would be after `x[index] = value`.
    Value with(const Value& index, const Value& value) const;
    Value with(std::initializer_list<Value> index, const Value& value) const { return with(tuple(index), value); }

    // Python's operators. The rest are the functions "floor_divide", "pow" and "matmul".
    friend Value operator+(const Value& a, const Value& b) { return apply("+", {a, b}); }
    friend Value operator-(const Value& a, const Value& b) { return apply("-", {a, b}); }
    friend Value operator*(const Value& a, const Value& b) { return apply("*", {a, b}); }
    friend Value operator/(const Value& a, const Value& b) { return apply("/", {a, b}); }
    friend Value operator%(const Value& a, const Value& b) { return apply("%", {a, b}); }
    friend Value operator&(const Value& a, const Value& b) { return apply("&", {a, b}); }
    friend Value operator|(const Value& a, const Value& b) { return apply("|", {a, b}); }
    friend Value operator^(const Value& a, const Value& b) { return apply("^", {a, b}); }
    friend Value operator<<(const Value& a, const Value& b) { return apply("<<", {a, b}); }
    friend Value operator>>(const Value& a, const Value& b) { return apply(">>", {a, b}); }
    friend Value operator<(const Value& a, const Value& b) { return apply("<", {a, b}); }
    friend Value operator<=(const Value& a, const Value& b) { return apply("<=", {a, b}); }
    friend Value operator>(const Value& a, const Value& b) { return apply(">", {a, b}); }
    friend Value operator>=(const Value& a, const Value& b) { return apply(">=", {a, b}); }
    friend Value operator==(const Value& a, const Value& b) { return apply("==", {a, b}); }
    friend Value operator!=(const Value& a, const Value& b) { return apply("!=", {a, b}); }
    friend Value operator-(const Value& a) { return apply("-", {a}); }
    friend Value operator~(const Value& a) { return apply("~", {a}); }

    // Internal.
    struct Content;
    explicit Value(std::shared_ptr<const Content> content) : content_(std::move(content)) {}
    const Content& content() const { return *content_; }

private:
    static Value apply(std::string_view sign, const std::vector<Value>& operands);

    std::shared_ptr<const Content> content_;
};

} // namespace tileroll
