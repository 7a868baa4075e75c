#include "interpret/graph_values.hpp"

#include "support/check.hpp"
#include "support/stack.hpp"
#include "transforms/vector/lanes.hpp"

#include <algorithm>
#include <cmath>

namespace tileroll::interpret {
namespace {

/// As `convert`, and also for bf16, which is held as the f32 of the same value.
Number converted(DataType to, DataType from, Number value) {
    const auto held = [](DataType type) { return type == DataType::BF16 ? DataType::F32 : type; };
    const Number result = convert(held(to), held(from), value);
    return to == DataType::BF16 ? roundedToBf16(result) : result;
}

std::int64_t divide(DataType type, Number dividend, Number reciprocal, Number shift) {
    __extension__ using Wide = unsigned __int128;
    const bool narrow = type == DataType::I32;
    const std::uint64_t factor = narrow ? std::uint32_t(reciprocal.bits) : std::uint64_t(reciprocal.bits);
    return std::int64_t(Wide(std::uint64_t(dividend.bits)) * factor >> ((narrow ? 31 : 63) + shift.bits));
}

Number folded(ReduceKind kind, DataType type, const Spread& vector, int workitem) {
    const Op op = operationOf(kind);
    Number result = vector.at(workitem, 0);
    for (int lane = 1; lane < vector.count; ++lane)
        result = compute(op, type, result, vector.at(workitem, lane));
    return result;
}

} // namespace

Number roundedToBf16(Number real) {
    if (std::isnan(real.real()))
        return real;
    const auto bits = std::bit_cast<std::uint32_t>(static_cast<float>(real.real()));
    return Number::ofReal(std::bit_cast<float>((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000));
}

const Spread& GraphValues::operator()(const Expr& e) {
    if (const auto defined = variables_.find(e); defined != variables_.end())
        return defined->second;
    if (const auto known = known_.find(e); known != known_.end())
        return known->second;
    Spread value = evaluate(e);
    return known_[e] = std::move(value);
}

Spread GraphValues::evaluate(const Expr& e) {
    if (stackIsLow())
        return onNewStack([&] { return evaluate(e); });
    if (e.op() == Op::Constant)
        return {1, {e.asFloat() && isFloat(e.type().element) ? Number::ofReal(*e.asFloat()) : Number{*e.asInteger()}}};
    if (host_.isParameter(e) || (e.time() != Time::Kernel && e.type().lanes == 1 && e.op() != Op::Call)) {
        if (!host_.isParameter(e) && e.time() != Time::Generation)
            watcher_.usedHostValue();
        return {1, {onHost(e)}};
    }
    if (const Variable* unknown = e.asVariable())
        check(false, unknown->name + " is defined");
    if (e.op() == Op::Call && e.callee() == "column") {
        const Spread& row = (*this)(e.operand(1));
        return row.isKnown() ? Spread{1, {host_(e.operand(0), row.at(0).integer())}} : Spread{};
    }

    watcher_.evaluated(e);
    std::vector<const Spread*> operands;
    for (const Expr& operand : e.operands())
        operands.push_back(&(*this)(operand));
    Spread result{e.type().lanes};
    if (!std::ranges::all_of(operands, &Spread::isKnown))
        return result;
    const int workitems = std::ranges::all_of(operands, &Spread::isUniform) ? 1 : workitems_;
    for (int workitem = 0; workitem < workitems; ++workitem)
        for (int lane = 0; lane < result.count; ++lane)
            result.numbers.push_back(laneOf(e, operands, workitem, lane));
    return result;
}

Number GraphValues::laneOf(const Expr& e, const std::vector<const Spread*>& operands, int workitem, int lane) {
    const auto in = [&](std::size_t i) { return i < operands.size() ? operands[i]->at(workitem, lane) : Number(); };
    const DataType type = e.type().element;
    switch (e.op()) {
    case Op::Broadcast: return in(0);
    case Op::Pack: return in(lane);
    case Op::Extract: return operands[0]->at(workitem, int(in(1).bits));
    case Op::Permute: {
        const int source = int(in(2 + lane).bits);
        return operands[source / operands[0]->count]->at(workitem, source % operands[0]->count);
    }
    case Op::Select: return in(in(0).bits ? 1 : 2);
    case Op::Cast: return converted(type, e.operand(0).type().element, in(0));
    case Op::Bitcast: return reinterpret(type, e.operand(0).type().element, in(0));
    case Op::Fma: return compute(Op::Fma, type, in(0), in(1), in(2));
    case Op::Call:
        if (const auto kind = kindOfFold(e))
            return folded(*kind, type, *operands[0], workitem);
        if (e.callee() == "iota")
            return {lane};
        if (e.callee() == "look_up")
            return operands[0]->at(workitem, int(in(1).bits) & (operands[0]->count - 1));
        if (e.callee() == "widen_dealt") {
            const int half = e.type().lanes / 2;
            return converted(type, DataType::BF16, operands[0]->at(workitem, lane % half * 2 + lane / half));
        }
        if (e.callee() == "narrow_dealt")
            return converted(type, DataType::F32, operands[0]->at(workitem, lane / 2 + lane % 2 * e.type().lanes / 2));
        if (e.callee() == "round_to_bf16")
            return converted(type, DataType::BF16, converted(DataType::BF16, type, in(0)));
        if (e.callee() == "opaque")
            return in(0);
        if (e.callee() == "divide")
            return {divide(type, in(0), in(1), in(2))};
        check(e.callee() == "remainder", "the interpreter knows " + e.callee());
        return {in(0).bits - divide(type, in(0), in(2), in(3)) * in(1).bits};
    default: break;
    }
    Number result = compute(e.op(), e.operand(0).type().element, in(0), in(1));
    for (std::size_t i = 2; i < operands.size(); ++i)
        result = compute(e.op(), type, result, in(i));
    return result;
}

} // namespace tileroll::interpret
