// A Program is a list of tensor operations of twelve kinds, for one item. The builder has already applied PyTorch's
// rules: types are promoted, broadcasts are explicit, and softmax, pad, layouts and the like are spelt out.
#pragma once

#include <tileroll/schedule.hpp>
#include <tileroll/unstable/buffer.hpp>

#include <optional>
#include <variant>

namespace tileroll::ir {

enum class ValueId : int {};

/// A buffer's elements. One with several types is read as the first.
struct Input {
    int buffer;
};

/// `body` at every position, from Operand variables (each operand has the result's shape), Position variables, sizes
/// and scalars. Operands and body have their values' compute types: a bf16 value is an F32 that is not yet rounded,
/// and an i8 value is an I32 that has already wrapped.
struct Map {
    Expr body;
};

/// Axis k of the result is axis order[k] of the operand.
struct Permute {
    std::vector<int> order;
};

/// The same elements in row-major order.
struct Reshape {};

/// Operand 0 at `index`, an Index per axis from Position variables and sizes: slices, flips, broadcasts, `unbind`,
/// `split`. Further operands have the result's shape and appear in `index` as Operand variables: gathers. Outside
/// operand 0 the value is arbitrary, and a Map that follows selects it away.
struct Reindex {
    std::vector<Expr> index;
};

/// Joins the items of a list along `axis`. Each starts at `offset`; what none covers is zero.
struct JoinItems {
    int axis;
    Expr offset;
};

/// Over `axes`, which stay with size 1. The compute type, never Bool, is the operand's. Over nothing the result is 0,
/// or the infinity or furthest value of `Value::type`.
struct Reduce {
    ReduceKind kind;
    std::vector<int> axes;
    /// Of equal extremes the first takes the whole gradient. Otherwise they share it.
    bool favoursFirst = false;
};

/// [..., M, K] by [..., K, N], with equal leading axes. Each operand is first rounded to its `Value::type`, then
/// converted to the result's compute type.
struct Product {
    /// It is attention's scores, or their gradient, whatever the sizes and though no softmax follows.
    bool isScores = false;
};

/// Part `part` of the state after each position along `axis`. The operands are the parts of the terms, which are
/// states themselves, and the value has the type of that part.
struct Scan {
    ReduceKind kind;
    int axis;
    int part = 0;
    // Lowering adds these: see chunks.hpp.
    /// Each run of so many positions but the first starts from a state that further operands hold, one run earlier.
    Expr chunk{};
    /// Only the last position is kept, and the axis has size 1.
    bool onlyLast = false;
};

/// Operand 0, with each element of operand 1 written at `index`, or combined with what is there. The index is as a
/// Reindex's, over the shape of operand 1, which further operands have too. Outside operand 0 nothing is written.
/// Without `combine` the result is rounded to its type, and of several writes to one element any may win.
struct Scatter {
    std::vector<Expr> index;
    std::optional<ReduceKind> combine{};
};

/// The positions along `axis` of the operand's least elements, in rising order, and of equals the lower first. The
/// operand is I32 or I64, and the value's shape says how many are wanted.
struct Sort {
    int axis;
};

/// For each element of operand 1, how many of the last axis of operand 0 are less, or with `right` not greater.
/// That axis must rise. Both are I32 or both I64, and operand 0 has one axis, or the other's leading axes.
struct Search {
    bool right;
};

struct Value {
    std::variant<Input, Map, Permute, Reshape, Reindex, JoinItems, Reduce, Product, Scan, Scatter, Sort, Search>
        operation;
    std::vector<ValueId> operands{};
    DataType type = DataType::F32;
    /// A `*S` is one axis.
    std::vector<Expr> shape{};
    bool perItem = false;
    /// The user's name for it, if it has one.
    std::string name{};
    /// For a gather or a scatter that the user wrote: its place in the description, or else what it is.
    std::string place{};
    /// The positions of the operands to which no gradient flows.
    std::vector<int> detached{};
};

/// The variables of a Map's body and a Reindex's index. A Position has a lower bound of 0 and no upper one.
Expr operandVariable(int operand, DataType type);
Expr positionVariable(int axis);

struct ScalarInput {
    /// Its origin is Scalar, ItemScalar, or Size for an `int` on which a shape or an index depends.
    Expr variable;
    /// A constant, or no expression.
    Expr defaultValue{};
    /// It seeds random numbers, so it may also be given as an unsigned integer, whose 64 bits it takes.
    bool isSeed = false;
};

struct Output {
    int buffer;
    /// Of the buffer's shape, and cast to its type when stored.
    ValueId value;
    bool isDetached = false;
};

/// What planning must find true, for every item. It may name ItemCount: `unbind` fixes the number of items.
struct Requirement {
    Expr holds;
    /// With its place in the description. Each {} stands for one of `shown`.
    std::string message;
    std::vector<Expr> shown{};
};

/// A `split` by the integers in the 1-D value `sizes`, one per item. `size` and `offset` are DeviceSize variables:
/// the piece's, after negative sizes became 0 and the pieces were cut at `length`.
struct DeviceSplit {
    ValueId sizes;
    Expr length;
    Expr size;
    Expr offset;
};

struct Program {
    std::string name;
    /// Tensor inputs, then the outputs that are not in place.
    std::vector<Buffer> buffers{};
    std::vector<ScalarInput> scalars{};
    /// Operands come before their users.
    std::vector<Value> values{};
    std::vector<Output> outputs{};
    std::vector<Requirement> requirements{};
    std::vector<DeviceSplit> deviceSplits{};
    /// The number of items, where the description gives it and no input is a list.
    Expr items{};
    /// Each `*S` whose elements' order can be seen in a result, so that the plan must not sort its axes.
    std::vector<std::string> orderedStars{};
    Schedule schedule{};
    /// Where the text would mean something else in PyTorch. Each begins with its place.
    std::vector<std::string> warnings{};
    /// It is a backward pass, which has no gradient of its own.
    bool isBackward = false;

    const Value& operator[](ValueId id) const { return values[static_cast<std::size_t>(id)]; }
};

} // namespace tileroll::ir
