#include "transforms/vector/lanes.hpp"

#include "graph/without_division.hpp"
#include "support/stack.hpp"

#include <algorithm>
#include <array>

namespace tileroll {
namespace {

// In the order of ReduceKind.
constexpr std::array<std::string_view, 4> foldNames{"sum_of_lanes", "max_of_lanes", "min_of_lanes", "product_of_lanes"};

} // namespace

Lanes::Lanes(Expr variable, int count) : variable_(std::move(variable)), count_(count) {
    varies_[variable_] = true;
    for (int lane = 0; lane < count; ++lane)
        atLane_.emplace_back([this, lane](const Expr& e, Rewriter&) -> Expr {
            if (!varies(e))
                return e;
            if (e == variable_)
                return lane;
            return e.asVariable() ? apply(Op::Extract, {vectors_.at(e), lane}) : Expr();
        });
}

void Lanes::define(const Expr& scalar, const Expr& vector) {
    vectors_[scalar] = vector;
    varies_[scalar] = true;
}

bool Lanes::varies(const Expr& e) {
    if (stackIsLow())
        return onNewStack([&] { return varies(e); });
    if (!e || e.time() != Time::Kernel)
        return false;
    if (const auto known = varies_.find(e); known != varies_.end())
        return known->second;
    const bool result = std::ranges::any_of(e.operands(), [&](const Expr& operand) { return varies(operand); });
    return varies_[e] = result;
}

Expr Lanes::at(const Expr& e, int lane) {
    return atLane_[lane](e);
}

Expr Lanes::widen(const Expr& e) {
    if (stackIsLow())
        return onNewStack([&] { return widen(e); });
    if (!varies(e))
        return broadcast(e, count_);
    if (const auto known = vectors_.find(e); known != vectors_.end())
        return known->second;
    const Expr wide = widenAnew(e);
    return vectors_[e] = wide;
}

Expr Lanes::widenAnew(const Expr& e) {
    if (e.operand(0).type().isIndex) {
        if (Expr wide = widenIndexUse(e))
            return wide;
        std::vector<Expr> lanes;
        for (int lane = 0; lane < count_; ++lane)
            lanes.push_back(at(e, lane));
        return apply(Op::Pack, std::move(lanes));
    }
    std::vector<Expr> operands;
    for (const Expr& operand : e.operands()) {
        const bool isUniformChoice = e.op() == Op::Select && operands.empty() && !varies(operand);
        operands.push_back(isUniformChoice ? operand : widen(operand));
    }
    return withOperands(e, std::move(operands));
}

Expr Lanes::stepOf(const Expr& index) {
    const Expr step = coefficientOf(index, variable_);
    return step && !varies(index - step * variable_) && !varies(step) ? step : Expr();
}

Expr Lanes::widenIndexUse(const Expr& e) {
    const auto ramp = [&](DataType type) {
        return cast(Type(type, count_), call(Type(DataType::I32, count_), "iota", {}));
    };
    if (e.op() == Op::Less) {
        const auto range = rangeOf(e);
        if (!range || !range->uniform.isTrue() || (!range->first && !range->end))
            return {};
        const Expr limit = range->end ? range->end : range->first;
        const Expr below =
            less(ramp(DataType::I32), broadcast(cast(DataType::I32, max(min(limit, count_), 0)), count_));
        return range->end ? below : logicalNot(below);
    }
    const Expr step = e.op() == Op::Cast ? stepOf(e.operand(0)) : Expr();
    if (!step)
        return {};
    const DataType type = e.type().element == DataType::I32 ? DataType::I32 : DataType::I64;
    const auto everywhere = [&](const Expr& index) { return broadcast(cast(type, index), count_); };
    return cast(Type(e.type().element, count_), everywhere(at(e.operand(0), 0)) + ramp(type) * everywhere(step));
}

std::optional<LaneRange> Lanes::rangeOf(const Expr& guard) {
    LaneRange range;
    for (const Expr& written : conjunctsOf(guard)) {
        const Expr condition = withoutDivision(written, [&](const Expr& term) { return varies(term); });
        if (!varies(condition)) {
            range.uniform = range.uniform & condition;
            continue;
        }
        if (condition.op() != Op::Less || !condition.operand(0).type().isIndex)
            return std::nullopt;
        const Expr step = stepOf(condition.operand(0));
        const std::int64_t slope = step ? step.asInteger().value_or(0) : 0;
        if (slope == 0)
            return std::nullopt;
        const Expr start = at(condition.operand(0), 0);
        if (slope > 0)
            range.end = range.end ? min(range.end, ceilDiv(-start, slope)) : ceilDiv(-start, slope);
        else
            range.first = range.first ? max(range.first, floorDiv(start, -slope) + 1) : floorDiv(start, -slope) + 1;
    }
    return range;
}

Expr foldOfLanes(ReduceKind kind, const Expr& vector) {
    return call(vector.type().element, std::string(foldNames.at(std::size_t(kind))), {vector});
}

std::optional<ReduceKind> kindOfFold(const Expr& e) {
    const auto* name = e.op() == Op::Call ? std::ranges::find(foldNames, e.callee()) : foldNames.end();
    return name == foldNames.end() ? std::nullopt : std::optional(ReduceKind(name - foldNames.begin()));
}

} // namespace tileroll
