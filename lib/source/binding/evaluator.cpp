#include "binding/evaluator.hpp"

#include "support/check.hpp"

#include <algorithm>

namespace tileroll {
namespace {

using Step = Evaluator::Step;

constexpr std::size_t blockSize = 128;

struct Block {
    Number* out;
    const Number* a;
    const Number* b;
    const Number* c;
    std::size_t count;

    template <class Function>
    void each(Function function) const {
        // A copy, since a store to `out` might otherwise change `count`.
        for (std::size_t i = 0, end = count; i < end; ++i)
            out[i].bits = function(a[i].bits, b[i].bits);
    }
};

bool isPowerOfTwo(std::int64_t value) {
    return value > 0 && (value & (value - 1)) == 0;
}

// Most divisors are the sizes of tiles.
std::int64_t quotientOf(std::int64_t a, std::int64_t b) {
    return isPowerOfTwo(b) ? a >> std::countr_zero(static_cast<std::uint64_t>(b)) : floorQuotient(a, b);
}

std::int64_t remainderOf(std::int64_t a, std::int64_t b) {
    return isPowerOfTwo(b) ? a & (b - 1) : floorRemainder(a, b);
}

/// The operations on sizes and conditions that plans are full of, with no dispatch per item. False for any other.
bool runCommonStep(const Step& step, const Block& block) {
    using Int = std::int64_t;
    const auto each = [&](auto function) { return block.each(function), true; };
    if (step.operandType == DataType::Bool)
        switch (step.op) {
        case Op::And: return each([](Int a, Int b) { return a & b; });
        case Op::Or: return each([](Int a, Int b) { return a | b; });
        case Op::Not: return each([](Int a, Int) { return a ^ 1; });
        default: return false;
        }
    if (!step.operandType.isIndex || step.atLaunch)
        return false;
    switch (step.op) {
    case Op::Add: return each([](Int a, Int b) { return checkedSum(a, b); });
    case Op::Mul: return each([](Int a, Int b) { return checkedProduct(a, b); });
    case Op::FloorDiv: return each([](Int a, Int b) { return quotientOf(a, b); });
    case Op::Mod: return each([](Int a, Int b) { return remainderOf(a, b); });
    case Op::Min: return each([](Int a, Int b) { return std::min(a, b); });
    case Op::Max: return each([](Int a, Int b) { return std::max(a, b); });
    case Op::Less: return each([](Int a, Int b) { return a < b; });
    case Op::Equal: return each([](Int a, Int b) { return a == b; });
    case Op::Log2Ceil: return each([](Int a, Int) { return log2Ceil(a); });
    case Op::PowerOfTwoCeil: return each([](Int a, Int) { return powerOfTwoCeil(a); });
    case Op::Reciprocal32: return each([](Int a, Int) { return portable::reciprocal<std::int32_t>(a); });
    case Op::Reciprocal64: return each([](Int a, Int) { return portable::reciprocal<Int>(a); });
    case Op::Cast:
        if (step.type == DataType::I32)
            return each([](Int a, Int) { return static_cast<std::int32_t>(a); });
        return step.type == DataType::I64 && each([](Int a, Int) { return a; });
    default: return false;
    }
}

void runStep(const Step& step, const Block& block) {
    const auto [out, a, b, c, count] = block;
    const DataType to = step.type.element, from = step.operandType.element;
    if (step.op == Op::Select) {
        for (std::size_t i = 0; i < count; ++i)
            out[i] = a[i].bits ? b[i] : c[i];
    } else if (!runCommonStep(step, block)) {
        for (std::size_t i = 0; i < count; ++i)
            out[i] = step.op == Op::Cast      ? convert(to, from, a[i])
                     : step.op == Op::Bitcast ? reinterpret(to, from, a[i])
                                              : compute(step.op, from, a[i], b[i], c[i]);
    }
}

} // namespace

Evaluator::Evaluator(const std::vector<Result>& results) {
    std::unordered_map<Expr, std::uint32_t> known;
    for (const Result& result : results)
        results_.push_back(compile(result.value, known));
    schedulePasses(results);
}

std::uint32_t Evaluator::compile(const Expr& root, std::unordered_map<Expr, std::uint32_t>& known) {
    for (std::vector pending{root}; !pending.empty();) {
        const Expr e = pending.back();
        std::vector<std::uint32_t> operands;
        for (const Expr& operand : e.operands()) {
            if (const auto found = known.find(operand); found != known.end())
                operands.push_back(found->second);
            else
                pending.push_back(operand);
        }
        if (operands.size() < e.operands().size())
            continue;
        pending.pop_back();
        if (known.contains(e))
            continue;
        // A long sum or conjunction becomes a chain of pairs.
        for (; operands.size() > 2 && e.op() != Op::Select && e.op() != Op::Fma; operands.erase(operands.begin()))
            operands[1] = append(e, std::span(operands).first(2));
        known.emplace(e, append(e, operands));
    }
    return known.at(root);
}

std::uint32_t Evaluator::append(const Expr& e, std::span<const std::uint32_t> operands) {
    const bool evaluable = e.time() != Time::Kernel && e.type().lanes == 1 && e.op() < Op::Broadcast &&
                           e.op() != Op::RoundStochastic && !(e.perItem() && e.time() == Time::Launch);
    if (!evaluable)
        check(false, "the host can evaluate " + toString(e));
    const auto self = static_cast<std::uint32_t>(steps_.size());
    Step step{.op = e.op(), .type = e.type()};
    if (operands.empty()) {
        step.leaf = e;
        step.perItem = e.perItem();
        step.atLaunch = e.time() == Time::Launch;
    }
    for (std::size_t i = 0; i < 3; ++i)
        step.operands[i] = operands.empty() ? self : operands[std::min(i, operands.size() - 1)];
    for (const std::uint32_t operand : operands) {
        const Step& earlier = steps_[operand];
        step.operandType = earlier.type;
        step.perItem |= earlier.perItem && !step.endsPass();
        step.atLaunch |= earlier.atLaunch;
        step.stage = std::max(step.stage, earlier.stage + step.endsPass());
    }
    if (step.atLaunch && !step.leaf)
        launchSteps_.push_back(self);
    steps_.push_back(std::move(step));
    return self;
}

void Evaluator::schedulePasses(const std::vector<Result>& results) {
    const auto passAt = [&](std::size_t stage) -> Pass& {
        passes_.resize(std::max(passes_.size(), stage + 1));
        return passes_[stage];
    };
    for (std::uint32_t i = 0; i < steps_.size(); ++i)
        if (passAt(steps_[i].stage); steps_[i].endsPass())
            passAt(steps_[i].stage - 1).reductions.push_back(i);
    for (std::size_t i = 0; i < results.size(); ++i) {
        check(results[i].perItem || !results[i].value.perItem(), "a value that differs by item is taken per item");
        (results[i].perItem ? passAt(steps_[results_[i]].stage).results : singleResults_).push_back(i);
    }
    for (Pass& pass : passes_) {
        std::vector<bool> needed(steps_.size());
        for (const std::uint32_t reduction : pass.reductions)
            needed[steps_[reduction].operands[0]] = true;
        for (const std::size_t result : pass.results)
            needed[results_[result]] = true;
        for (std::size_t i = steps_.size(); i-- > 0;)
            if (needed[i] && steps_[i].perItem)
                for (const std::uint32_t operand : steps_[i].operands)
                    needed[operand] = true;
        for (std::uint32_t i = 0; i < steps_.size(); ++i)
            if (needed[i])
                pass.steps.push_back(i);
    }
}

void Evaluator::runOnce(std::uint32_t index, Values& values) const {
    const Step& step = steps_[index];
    const auto& [a, b, c] = step.operands;
    runStep(step, {&values[index], &values[a], &values[b], &values[c], 1});
}

void Evaluator::runPass(const Pass& pass, std::size_t items, const Source& source, const Sink& sink,
                        Values& values) const {
    const std::size_t width = std::min(items, blockSize);
    const auto scratch = std::make_unique<Number[]>(pass.steps.size() * width);
    std::vector<const Number*> blocks(steps_.size());
    std::vector<std::pair<std::uint32_t, Number*>> computed;
    std::vector<std::uint32_t> columns;
    for (Number* slot = scratch.get(); const std::uint32_t index : pass.steps) {
        const Step& step = steps_[index];
        const Column column = !step.perItem ? Column{&values[index]}
                              : step.leaf   ? source(*step.leaf.asVariable())
                                            : Column{slot, true};
        blocks[index] = column.perItem ? column.values : slot;
        if (!column.perItem)
            std::fill_n(slot, width, column[0]);
        else if (step.leaf)
            columns.push_back(index);
        else
            computed.emplace_back(index, slot);
        if (step.op == Op::ItemOffset)
            values[index] = {};
        slot += width;
    }

    for (std::size_t first = 0; first < items; first += width) {
        const std::size_t count = std::min(width, items - first);
        for (const auto& [index, out] : computed) {
            const Step& step = steps_[index];
            const auto& [a, b, c] = step.operands;
            if (step.op != Op::ItemOffset) {
                runStep(step, {out, blocks[a], blocks[b], blocks[c], count});
                continue;
            }
            std::int64_t offset = values[index].bits;
            for (std::size_t i = 0; i < count; ++i) {
                out[i].bits = offset;
                offset = checkedSum(offset, blocks[a][i].bits);
            }
            values[index].bits = offset;
        }
        for (const std::uint32_t index : pass.reductions) {
            const bool isSum = steps_[index].op == Op::ItemSum;
            std::int64_t total = values[index].bits;
            for (const Number value : std::span(blocks[steps_[index].operands[0]], count))
                total = isSum ? checkedSum(total, value.bits) : std::max(total, value.bits);
            values[index].bits = total;
        }
        if (sink)
            for (const std::size_t result : pass.results)
                sink(result, first, {blocks[results_[result]], count});
        for (const std::uint32_t index : columns)
            blocks[index] += count;
    }
}

Evaluator::Values Evaluator::run(std::size_t items, const Source& source, const Sink& sink) const {
    Values values(steps_.size());
    for (std::size_t stage = 0; stage < passes_.size(); ++stage) {
        for (std::uint32_t i = 0; i < steps_.size(); ++i) {
            const Step& step = steps_[i];
            if (step.stage != stage || step.perItem || step.endsPass())
                continue;
            if (!step.leaf)
                runOnce(i, values);
            else if (const Variable* variable = step.leaf.asVariable())
                values[i] = source(*variable)[0];
            else
                values[i] =
                    step.leaf.asInteger() ? Number{*step.leaf.asInteger()} : Number::ofReal(*step.leaf.asFloat());
        }
        if (items > 0 && !passes_[stage].steps.empty())
            runPass(passes_[stage], items, source, sink, values);
    }
    if (sink)
        for (const std::size_t result : singleResults_)
            sink(result, 0, {&values[results_[result]], 1});
    return values;
}

std::optional<std::uint32_t> Evaluator::find(Origin origin, std::string_view name) const {
    for (std::uint32_t i = 0; i < steps_.size(); ++i)
        if (const Variable* v = steps_[i].leaf.asVariable();
            v && v->origin == origin && (name.empty() || v->name == name))
            return i;
    return std::nullopt;
}

void Evaluator::refresh(Values& values) const {
    for (const std::uint32_t step : launchSteps_)
        runOnce(step, values);
}

} // namespace tileroll
