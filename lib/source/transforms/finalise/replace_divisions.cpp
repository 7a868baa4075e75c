#include "transforms/finalise.hpp"

#include <bit>
#include <limits>
#include <unordered_set>

namespace tileroll {
namespace {

constexpr std::int64_t largestNarrow = std::numeric_limits<std::int32_t>::max();

bool dividesBySize(const Expr& e) {
    if ((e.op() != Op::FloorDiv && e.op() != Op::Mod) || !e.type().isIndex || e.time() != Time::Kernel)
        return false;
    // Not every compiler avoids a divide instruction for 64 bits by a constant.
    if (const auto constant = e.operand(1).asInteger())
        return !std::has_single_bit(std::uint64_t(*constant)) &&
               rangeOf(e.operand(0)).highest.value_or(largestNarrow + 1) > largestNarrow;
    return e.operand(1).time() == Time::Plan;
}

/// Whether 32 bits are enough. `path` is null where nothing may be assumed.
bool narrows(const Expr& dividend, const Expr& divisor, Path* path) {
    const Expr largest = upperBound(dividend, [](const Variable& v) { return v.origin >= Origin::Scalar; });
    if (!largest || largest.time() > Time::Plan)
        return false;
    const Expr fits = lessEqual(largest, largestNarrow) & lessEqual(divisor, largestNarrow);
    if (path && !fits.isFalse())
        path->assume(fits);
    return fits.isTrue() || (path && !fits.isFalse());
}

Expr replaced(const Expr& e, Rewriter& rewriter, Path* path) {
    if (!dividesBySize(e))
        return {};
    const Expr& divisor = e.operand(1);
    const Expr dividend = rewriter(e.operand(0));
    const bool isPositive = isNonNegative(e.operand(0));
    const bool narrow = isPositive && narrows(e.operand(0), divisor, path);
    const DataType type = narrow ? DataType::I32 : DataType::I64;
    const Expr reciprocal = apply(narrow ? Op::Reciprocal32 : Op::Reciprocal64, {divisor});
    const Expr shift = cast(DataType::I32, apply(Op::Log2Ceil, {divisor}));
    const auto divide = [&](const Expr& n) {
        return cast(Type::index(), call(type, "divide", {cast(type, n), reciprocal, shift}));
    };
    if (isPositive && e.op() == Op::Mod)
        return cast(Type::index(),
                    call(type, "remainder", {cast(type, dividend), cast(type, divisor), reciprocal, shift}));
    if (isPositive)
        return divide(dividend);

    const Expr magnitude = divide(max(dividend, -dividend - 1));
    const Expr quotient = select(less(dividend, 0), -magnitude - 1, magnitude);
    return e.op() == Op::Mod ? dividend - quotient * divisor : quotient;
}

class ReplaceDivisions : public SiteTransform<std::size_t> {
public:
    ReplaceDivisions()
        : SiteTransform("replace_divisions", Need::Optimising, "paths that divide by a size",
                        {.needs = {Property::Resolved}, .precedes = {Property::PathsChosen}}) {}

private:
    std::vector<std::size_t> find(const KernelGraph& graph) const override {
        std::vector<std::size_t> found;
        for (std::size_t i = 0; i < graph.paths.size(); ++i) {
            std::unordered_set<Expr> seen;
            bool divides = false;
            for (const OperationId id : graph.control.descendants(graph.paths[i].root))
                for (const Expr& e : expressionsOf(graph.control[id]))
                    walk(e, [&](const Expr& node) {
                        divides = divides || dividesBySize(node);
                        return !divides && seen.insert(node).second;
                    });
            if (divides)
                found.push_back(i);
        }
        return found;
    }

    void change(KernelGraph& graph, const std::size_t& site) const override {
        Path& path = graph.paths[site];
        Path* assumer = path.mayAssume && graph.machine.prefersNarrowIndices ? &path : nullptr;
        Rewriter rewriter([&](const Expr& e, Rewriter& self) { return replaced(e, self, assumer); });
        graph.control.rewrite(path.root, rewriter);
    }
};

} // namespace

std::unique_ptr<Transform> makeReplaceDivisions() {
    return std::make_unique<ReplaceDivisions>();
}

} // namespace tileroll
