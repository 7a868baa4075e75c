// Not yet stable.
#pragma once

#include <tileroll/unstable/fold.hpp>

namespace tileroll {

/// The most axes of a tensor, and so of a `*S`.
constexpr int maxAxes = 8;

struct Axis {
    Expr size;
    /// The name of the `*S` that this axis stands for, or empty.
    std::string star{};
    bool operator==(const Axis&) const = default;
};

/// A tensor in device memory, as the plan knows it. Buffers are numbered: tensor inputs, then the outputs that are not
/// in place, then temporaries. The variables below name a buffer by that number.
struct Buffer {
    enum class Role : std::uint8_t { Input, InPlace, Output, Temporary, ZeroedTemporary };

    std::string name;
    Role role = Role::Input;
    bool perItem = false;
    /// More than one if the type is chosen at run time.
    std::vector<DataType> types{};
    /// Physical, where there is a layout. Plan time. A temporary is row-major.
    std::vector<Axis> shape{};
    /// For an output with several types: the buffer whose type it takes.
    std::optional<int> typeFrom{};

    bool isTemporary() const { return role == Role::Temporary || role == Role::ZeroedTemporary; }
};

Expr addressOf(const Buffer& buffer, int id);
Expr strideOf(const Buffer& buffer, int id, int axis);
Expr isDense(const Buffer& buffer, int id);
Expr typeOf(const Buffer& buffer, int id);
Expr starSize(const Axis& star, int axis);
Expr itemIndex();
Expr itemCount();
Expr workgroupLimit();
Expr firstTile();

} // namespace tileroll
