// Symbolic shapes. A `*S` is one entry that stands for any number of axes, so a `dim` reaches only the axes on its own
// side of it: in [N, *S, D], 0 is N and -1 is D.
#pragma once

#include <tileroll/unstable/buffer.hpp>

namespace tileroll::ir {

using Shape = std::vector<Axis>;

/// The most axes of a tensor in a layout, whose blocks are axes too.
constexpr int maxStoredAxes = 12;

inline bool isStar(const Axis& axis) {
    return !axis.star.empty();
}
inline bool isOne(const Axis& axis) {
    return axis.size == Expr(1);
}
inline int rankOf(const Shape& shape) {
    return static_cast<int>(shape.size());
}
std::optional<int> starOf(const Shape& shape);

/// With no `*S`.
Shape plainShape(const std::vector<Expr>& sizes);

/// Refuses sizes whose product would overflow or be an enormous polynomial.
void checkSizes(const Shape& shape);
/// The same, and too many axes.
void checkLimits(const Shape& shape, int mostAxes = maxAxes);
Expr elementCount(const Shape& shape);
/// The index of an element at its own place.
std::vector<Expr> positionsOf(const Shape& shape);
/// Its number among all the elements.
Expr rowMajorIndex(const Shape& shape);

/// The entry that PyTorch's `dim` names. Throws Error.
int axisAt(const Shape& shape, std::int64_t dim);
/// The same for several, without repeats.
std::vector<int> axesAt(const Shape& shape, const std::vector<std::int64_t>& dims);
/// Where `unsqueeze(dim)` puts its axis.
int gapAt(const Shape& shape, std::int64_t dim);

/// "[*B, 2 * D]"
std::string describe(const Shape& shape);

} // namespace tileroll::ir
