// How far a tensor reaches around its address, and whether that is inside the address space.
#pragma once

#include <algorithm>
#include <cstdint>

namespace tileroll::portable {

/// Sums of a few offsets in bytes must not overflow.
constexpr std::int64_t mostBytes = std::int64_t{1} << 60;

/// a * b, or something past `mostBytes`, for numbers that are not negative.
inline std::int64_t saturatingProduct(std::int64_t a, std::int64_t b) {
    __extension__ typedef __int128 Wide;
    return Wide{a} * b > mostBytes ? mostBytes + 1 : a * b;
}

/// The bytes of a tensor that is not empty lie from `before` its address to just short of `after` it.
struct Reach {
    std::int64_t before = 0;
    std::int64_t after = 0;

    /// The tensor's own size must be at most `mostBytes`.
    static Reach of(int elementBytes, const std::int64_t* sizes, const std::int64_t* strides, int rank) {
        Reach reach{0, elementBytes};
        for (int axis = 0; axis < rank && !reach.overflows(); ++axis) {
            const std::int64_t stride = std::clamp(strides[axis], -mostBytes - 1, mostBytes + 1);
            (stride < 0 ? reach.before : reach.after) +=
                saturatingProduct(stride < 0 ? -stride : stride, (sizes[axis] - 1) * elementBytes);
        }
        return reach;
    }

    bool overflows() const { return before + after > mostBytes; }
    bool fitsAt(std::int64_t address) const { return address >= before && address <= 2 * mostBytes; }
};

} // namespace tileroll::portable
