#include "program/shape.hpp"

#include "program/program.hpp"
#include "program/scalar.hpp"

#include <tileroll/error.hpp>

#include <algorithm>
#include <fmt/format.h>

namespace tileroll::ir {
namespace {

constexpr double mostTerms = 1024;
constexpr double mostDegree = 64;
constexpr double mostElements = 0x1p62;

/// `dim` among `count` places, of which the first `fromLeft` and the last `fromRight` can be named.
int place(const Shape& shape, std::int64_t dim, int count, int fromLeft, int fromRight) {
    if (dim < fromLeft && dim >= -fromRight)
        return static_cast<int>(dim < 0 ? dim + count : dim);
    if (const auto star = starOf(shape))
        throw Error(fmt::format("dim {} of {} may fall in *{}, whose axes cannot be named one by one; count from the "
                                "other end, or declare the axes, as in [*B, D]",
                                dim, describe(shape), shape[*star].star));
    if (count == 0)
        throw Error(fmt::format("dim {} is out of range: the tensor has no axes", dim));
    throw Error(
        fmt::format("dim {} is out of range for {}; expected {} to {}", dim, describe(shape), -count, count - 1));
}

} // namespace

std::optional<int> starOf(const Shape& shape) {
    const auto found = std::ranges::find_if(shape, isStar);
    return found == shape.end() ? std::nullopt : std::optional(static_cast<int>(found - shape.begin()));
}

Shape plainShape(const std::vector<Expr>& sizes) {
    Shape shape;
    for (const Expr& size : sizes)
        shape.push_back({size});
    return shape;
}

void checkLimits(const Shape& shape, int mostAxes) {
    const auto stars = std::ranges::count_if(shape, isStar);
    if (rankOf(shape) - stars > mostAxes)
        throw Error(fmt::format("a tensor of {} axes; the limit is {}", rankOf(shape) - stars, mostAxes));
    if (stars > 1)
        throw Error(fmt::format("the shape {} has more than one *; flatten one of them", describe(shape)));
    checkSizes(shape);
}

void checkSizes(const Shape& shape) {
    Bulk all;
    for (const Axis& axis : shape)
        all = all * bulkOf(axis.size);
    if (all.coefficient > mostElements)
        throw Error(fmt::format("the shape {} is too large: the limit is 2^62 elements", describe(shape)));
    if (all.terms > mostTerms || all.degree > mostDegree)
        throw Error(fmt::format("the shape {} is too intricate: the limit is {} terms of degree {} when multiplied out",
                                describe(shape), mostTerms, mostDegree));
}

Expr elementCount(const Shape& shape) {
    checkSizes(shape);
    Expr count = 1;
    for (const Axis& axis : shape)
        count = count * axis.size;
    return count;
}

std::vector<Expr> positionsOf(const Shape& shape) {
    std::vector<Expr> positions;
    for (int axis = 0; axis < rankOf(shape); ++axis)
        positions.push_back(positionVariable(axis));
    return positions;
}

Expr rowMajorIndex(const Shape& shape) {
    Expr index = 0;
    for (int axis = 0; axis < rankOf(shape); ++axis)
        index = index * shape[axis].size + positionVariable(axis);
    return index;
}

int axisAt(const Shape& shape, std::int64_t dim) {
    const int rank = rankOf(shape);
    const auto star = starOf(shape);
    return place(shape, dim, rank, star.value_or(rank), rank - 1 - star.value_or(-1));
}

std::vector<int> axesAt(const Shape& shape, const std::vector<std::int64_t>& dims) {
    std::vector<int> axes;
    for (const std::int64_t dim : dims) {
        const int axis = axisAt(shape, dim);
        if (std::ranges::count(axes, axis) > 0)
            throw Error(fmt::format("dim {} names an axis of {} for the second time", dim, describe(shape)));
        axes.push_back(axis);
    }
    return axes;
}

int gapAt(const Shape& shape, std::int64_t dim) {
    const int rank = rankOf(shape);
    const auto star = starOf(shape);
    return place(shape, dim, rank + 1, star.value_or(rank) + 1, rank - star.value_or(-1));
}

std::string describe(const Shape& shape) {
    std::string text;
    for (const Axis& axis : shape)
        text += (text.empty() ? "" : ", ") + (isStar(axis) ? "*" + axis.star : toString(axis.size));
    return "[" + text + "]";
}

} // namespace tileroll::ir
