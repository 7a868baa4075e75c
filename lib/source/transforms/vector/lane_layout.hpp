// One algebra for moving lanes about. Number the lanes of some registers one after the other. A layout says, for each
// bit of a lane's number in a result, which bit of its number in those sources it is:
//
//     the even lanes of two registers of 4     0 2 4 6     {1, 2}, and bit 0 stays 0
//     column 1 of four registers of 4          1 5 9 13    {2, 3}, and bits 0 and 1 stay 1
//     the even lanes, then the odd, of 8       0 2 4 6 1 3 5 7    {1, 2, 0}
//
// So transposing, taking the channels of pixels apart and putting them together are all one thing. A shuffle of two
// registers trades a bit of the register's number for a bit of the lane's, and N registers take log N rounds.
#pragma once

#include <tileroll/unstable/expression.hpp>

namespace tileroll {

struct LaneLayout {
    /// Lowest first.
    std::vector<int> bits;
    /// Where lane 0 comes from.
    int origin = 0;

    int lanes() const { return 1 << bits.size(); }
    int sourceOf(int lane) const;
    /// Of a layout that only reorders one register.
    LaneLayout inverse() const;

    /// The layout that has these sources, if there is one.
    static std::optional<LaneLayout> of(std::span<const int> sources);
    /// Even lanes first.
    static LaneLayout unzipped(int lanes);

    bool operator==(const LaneLayout&) const = default;
};

/// Shuffles that give the layout's vector from `registers`, whose type it has, and all of which it uses. Layouts that
/// differ only in their origin share every round but the last.
Expr shuffled(const LaneLayout& layout, std::vector<Expr> registers);

/// These lanes of `a` and then `b`.
Expr permuted(const Expr& a, const Expr& b, std::span<const int> lanes);

} // namespace tileroll
