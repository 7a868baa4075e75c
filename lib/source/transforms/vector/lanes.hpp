#pragma once

#include <tileroll/unstable/buffer.hpp>

namespace tileroll {

/// Loads that are at most this many elements apart are taken from whole vectors, gaps and all.
constexpr int longestSpannedStep = 4;

/// The lanes in which a guard holds: those from `first` to before `end`, where `uniform` holds.
struct LaneRange {
    Expr uniform = boolean(true);
    Expr first{};
    Expr end{};
};

/// Turns expressions of a loop's variable into expressions on vectors, with a lane for each iteration.
class Lanes {
public:
    Lanes(Expr variable, int count);

    int count() const { return count_; }
    const Expr& variable() const { return variable_; }

    /// From now on the scalar variable stands for the lanes of `vector`.
    void define(const Expr& scalar, const Expr& vector);
    bool varies(const Expr& e);
    /// All lanes of a value that is no Index.
    Expr widen(const Expr& e);
    /// One lane of any expression.
    Expr at(const Expr& e, int lane);
    /// The step of `index` from lane to lane; no expression if it has none.
    Expr stepOf(const Expr& index);
    /// Nothing if the guard is not of that form.
    std::optional<LaneRange> rangeOf(const Expr& guard);

private:
    Expr widenAnew(const Expr& e);
    Expr widenIndexUse(const Expr& e);

    Expr variable_;
    int count_;
    Substitution vectors_;
    std::unordered_map<Expr, bool> varies_;
    std::vector<Rewriter> atLane_;
};

/// On the CPU, folds a vector's lanes into one value, in whatever order is fastest.
Expr foldOfLanes(ReduceKind kind, const Expr& vector);
/// Nothing unless `e` is such a fold.
std::optional<ReduceKind> kindOfFold(const Expr& e);

} // namespace tileroll
