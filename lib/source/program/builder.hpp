// Collects a Program's buffers, values and requirements. PyTorch's operations are written on top.
// A user's mistake throws Error with no place in it: the caller knows the place.
#pragma once

#include "program/program.hpp"
#include "program/shape.hpp"

#include <map>
#include <set>
#include <unordered_set>

namespace tileroll::ir {

/// The most values in a program, after softmax, broadcasts and the like are spelt out.
constexpr std::size_t maxValues = 50'000;

/// A type as `x.dtype` gives it.
struct ElementType {
    /// Where it is chosen at run time, a type that holds all the choices.
    DataType type;
    /// The input buffer whose type it is, if that has several.
    std::optional<int> from{};
    bool operator==(const ElementType&) const = default;
};

/// A value, with what only the builder needs to know about it.
struct Tensor {
    ValueId id{};
    DataType type = DataType::F32;
    Shape shape{};
    bool perItem = false;
    /// Every element is known to be exact in `type`, so that a cast to it has nothing to round.
    bool isRounded = false;
    /// The input buffer of several types to whose type it was cast.
    std::optional<int> typeFrom{};
    /// The input buffer that it is, untouched.
    std::optional<int> input{};
    /// What is computed from it sends it no gradient.
    bool isDetached = false;
};

inline Tensor detached(Tensor x) {
    x.isDetached = true;
    return x;
}

/// "list f32[N, 3]"
std::string describe(const Tensor& tensor);

class Builder {
public:
    using Operation = decltype(Value::operation);
    using Message = std::function<std::string()>;

    explicit Builder(std::string name) { program_.name = std::move(name); }

    /// Gives "file:line:column" of the operation being built, for the messages of requirements.
    Message place{};

    Tensor addInput(Buffer buffer);
    void addScalar(ScalarInput scalar);
    /// Marks the scalar inputs in `seed`.
    void useAsSeed(const Expr& seed);
    /// For a default that only a seed can have.
    void requireSeed(const Expr& input);
    /// Equal values are one.
    Tensor add(Operation operation, const std::vector<Tensor>& operands, DataType type, Shape shape,
               bool perItem = false);
    /// A value or a split of another program, as it is.
    Tensor adopt(Value value, const std::vector<Tensor>& operands);
    void adopt(const DeviceSplit& split) { program_.deviceSplits.push_back(split); }
    /// `value` has the buffer's physical shape.
    void addOutput(const std::string& name, const Tensor& value);
    void addInPlaceOutput(int buffer, const Tensor& value);
    void name(const Tensor& tensor, const std::string& name);
    /// Gives a gather or a scatter the present place, for messages about its indices.
    void locateIndices(const Tensor& access);
    /// For a maximum or a minimum that comes with its place: see Reduce::favoursFirst.
    void favourFirst(const Tensor& extreme);
    /// Counts the calls that draw random numbers, from 0.
    int nextDraw() { return draws_++; }

    /// For what would mean something else in PyTorch. Only the first few are kept.
    void warn(const std::string& message);
    /// Throws now if `holds` is false, and leaves it to the plan if that is unknown. Each {} stands for one of `shown`.
    void require(const Expr& holds, const Message& message, const std::vector<Expr>& shown = {});
    /// `context` says what goes wrong otherwise: "cannot join f32[M] and f32[N]".
    void requireEqual(const Axis& a, const Axis& b, const Message& context);
    /// For a size that the user worked out: it must not be negative.
    Expr extent(const Expr& size);
    /// The plan must know `e`, so the `int` inputs in it become sizes.
    void fixWhenPlanning(const Expr& e);
    void requireItems(const Expr& count);
    /// The size that `size` must be for every item. `context` says what goes wrong otherwise.
    Expr requireSameForAll(const Expr& size, const Message& context);
    /// The same for a `*S`, which from then on is one for all items, as if a single tensor had it too.
    Expr shareStar(const Axis& star);
    /// `e` without the symbols that must be the same for every item, so that it may no longer be per item.
    Expr forAllItems(const Expr& e) const { return sameForAll_.empty() ? e : substitute(e, sameForAll_); }
    void keepOrderOf(const Shape& shape);
    DeviceSplit deviceSplit(const Tensor& sizes, const Expr& length);

    const Program& program() const { return program_; }
    /// `size` as the finished program has it: only at the end is it known which `int` inputs are sizes, and which of
    /// them cannot be negative.
    Expr settled(const Expr& size) const;
    Program finish() const;

private:
    struct Key {
        std::vector<int> numbers;
        std::vector<Expr> expressions;
        bool operator==(const Key&) const = default;
    };
    struct KeyHash {
        std::size_t operator()(const Key& key) const;
    };
    Tensor intern(Value value, Shape shape);
    static Key keyOf(const Value& value);
    std::string placed(const std::string& message) const;

    Program program_;
    std::unordered_map<Key, ValueId, KeyHash> known_;
    std::unordered_set<Expr> required_;
    std::unordered_set<Expr> fixed_;
    /// The `int` inputs used as extents, each with the requirement that it is not negative.
    std::map<std::string, Requirement> extents_;
    std::set<Expr> seeds_;
    std::set<Expr> requiredSeeds_;
    Substitution sameForAll_;
    Substitution sharedStars_;
    std::set<std::string> orderedStars_;
    int draws_ = 0;
};

} // namespace tileroll::ir
