#include "export/step_printer.hpp"

#include "export/c_text.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace tileroll {
namespace {

using Step = Evaluator::Step;

/// With the operands as {0}, {1} and {2}, their type as {3} and the result's as {4}.
std::string patternOf(const Step& step) {
    const bool isSize = step.type.isIndex && !step.atLaunch;
    switch (step.op) {
    case Op::Add: return isSize ? "sizeSum({0}, {1})" : "add<{3}>({0}, {1})";
    case Op::Mul: return isSize ? "sizeProduct({0}, {1})" : "multiply<{3}>({0}, {1})";
    case Op::Sub: return "subtract<{3}>({0}, {1})";
    case Op::Div: return "{0} / {1}";
    case Op::Neg: return "negate<{3}>({0})";
    case Op::Fma: return "multiplyAdd<{3}>({0}, {1}, {2})";
    case Op::FloorDiv: return "floorDivide<{3}>({0}, {1})";
    case Op::Mod: return "modulo<{3}>({0}, {1})";
    case Op::Min: return "minimum<{3}>({0}, {1})";
    case Op::Max: return "maximum<{3}>({0}, {1})";
    case Op::Abs: return "absolute<{3}>({0})";
    case Op::Pow: return "power<{3}>({0}, {1})";
    case Op::Less: return "{0} < {1}";
    case Op::LessEqual: return "{0} <= {1}";
    case Op::Equal: return "{0} == {1}";
    case Op::NotEqual: return "{0} != {1}";
    case Op::And: return "{0} & {1}";
    case Op::Or: return "{0} | {1}";
    case Op::Xor: return "{0} ^ {1}";
    case Op::Not: return step.type.element == DataType::Bool ? "!{0}" : "~{0}";
    case Op::ShiftLeft: return "shiftLeft<{3}>({0}, {1})";
    case Op::ShiftRight: return "shiftRight<{3}>({0}, {1})";
    case Op::Select: return "{0} ? {1} : {2}";
    case Op::Cast: return "convert<{4}, {3}>({0})";
    case Op::Bitcast: return "reinterpret<{4}, {3}>({0})";
    case Op::Round: return "std::nearbyint({0})";
    case Op::Atan2: return "std::atan2({0}, {1})";
    case Op::CopySign: return "std::copysign({0}, {1})";
    case Op::Log2Ceil: return "log2Ceil({0})";
    case Op::PowerOfTwoCeil: return "powerOfTwoCeil({0})";
    case Op::Reciprocal32:
    case Op::Reciprocal64: return "reciprocal<{4}>({0})";
    default: return "std::" + std::string(nameOf(step.op)) + "({0})";
    }
}

std::string line(std::string_view indent, const std::string& statement) {
    return statement.empty() ? "" : fmt::format("{}{}\n", indent, statement);
}

} // namespace

std::string StepPrinter::operand(std::uint32_t index) const {
    const Step& step = evaluator_.steps()[index];
    return step.op == Op::Constant ? literalOf(step.leaf) : fmt::format("v{}", index);
}

std::string StepPrinter::operation(const Step& step) const {
    if (step.leaf)
        return read_(*step.leaf.asVariable());
    return fmt::format(fmt::runtime(patternOf(step)), operand(step.operands[0]), operand(step.operands[1]),
                       operand(step.operands[2]), cTypeOf(step.operandType), cTypeOf(step.type));
}

std::string StepPrinter::members() const {
    std::string text;
    for (std::uint32_t i = 0; const Step& step : evaluator_.steps())
        if (const std::string name = operand(i++); !step.perItem && step.op != Op::Constant)
            text += fmt::format("{} {} = 0;\n", cTypeOf(step.type), name);
    return text;
}

std::string StepPrinter::loop(const Evaluator::Pass& pass, const Taker& take) const {
    constexpr std::string_view indent = "    ";
    std::string counters, body;
    for (const std::uint32_t i : pass.steps) {
        const Step& step = evaluator_.steps()[i];
        if (step.op == Op::ItemOffset) {
            counters += fmt::format(", before{} = 0", i);
            body += line(indent, fmt::format("const i64 v{0} = before{0};", i));
            body += line(indent, fmt::format("before{0} = sizeSum(before{0}, {1});", i, operand(step.operands[0])));
        } else if (step.perItem) {
            body += line(indent, fmt::format("const {} v{} = {};", cTypeOf(step.type), i, operation(step)));
        }
    }
    for (const std::uint32_t i : pass.reductions) {
        const Step& step = evaluator_.steps()[i];
        body +=
            line(indent, fmt::format("v{0} = {1}(v{0}, {2});", i, step.op == Op::ItemSum ? "sizeSum" : "maximum<i64>",
                                     operand(step.operands[0])));
    }
    for (const std::size_t result : pass.results)
        body += line(indent, take(result, valueOf(result)));
    return body.empty() ? ""
                        : fmt::format("for (i64 item = 0{}; item < call.items; ++item) {{\n{}}}\n", counters, body);
}

std::string StepPrinter::statements(const Taker& take) const {
    std::string text;
    for (std::size_t stage = 0; stage < evaluator_.passes().size(); ++stage) {
        for (std::uint32_t i = 0; i < evaluator_.steps().size(); ++i) {
            const Step& step = evaluator_.steps()[i];
            if (step.stage != stage || step.perItem || step.op == Op::Constant || step.endsPass())
                continue;
            if (storage_ == Locals)
                text += fmt::format("const {} v{} = {};\n", cTypeOf(step.type), i, operation(step));
            else if (!step.atLaunch)
                text += fmt::format("v{} = {};\n", i, operation(step));
        }
        for (const std::uint32_t i : evaluator_.passes()[stage].reductions)
            text += storage_ == Locals ? fmt::format("i64 v{} = 0;\n", i) : "";
        text += loop(evaluator_.passes()[stage], take);
    }
    for (const std::size_t result : evaluator_.singleResults())
        text += line("", take(result, valueOf(result)));
    return text;
}

std::string StepPrinter::launchSteps() const {
    std::string text;
    for (std::uint32_t i = 0; const Step& step : evaluator_.steps())
        if (const std::string name = operand(i++); step.atLaunch)
            text += fmt::format("{} = {};\n", name, operation(step));
    return text;
}

} // namespace tileroll
