#include "gradients/backward.hpp"
#include "gradients/rules.hpp"
#include "program/casts.hpp"
#include "program/elementwise.hpp"
#include "program/pieces.hpp"
#include "program/reductions.hpp"
#include "program/rewrite.hpp"
#include "program/views.hpp"
#include "sections/attention.hpp"
#include "sections/views.hpp"
#include "support/nearest_name.hpp"
#include "support/stack.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <tileroll/error.hpp>
#include <tileroll/substitution.hpp>

namespace tileroll {
namespace gradients {

using namespace ir;
using ir::Program;
using sections::AttentionRole;
using sections::is;

namespace {

std::size_t at(ValueId id) {
    return static_cast<std::size_t>(id);
}

bool holdsFloats(const Buffer& buffer) {
    return std::ranges::all_of(buffer.types, [](DataType type) { return isFloat(type); });
}

std::vector<int> buffersNamed(const Program& program, const std::vector<std::string>& names) {
    std::vector<int> floats, named;
    std::vector<std::string> known;
    for (int id = 0; id < std::ssize(program.buffers); ++id) {
        const Buffer& buffer = program.buffers[id];
        if (buffer.role == Buffer::Role::InPlace)
            throw Error(fmt::format("{} writes '{}' in place, so it has no gradient; give the result a new name",
                                    program.name, buffer.name));
        if (buffer.role == Buffer::Role::Input && holdsFloats(buffer)) {
            floats.push_back(id);
            known.push_back(buffer.name);
        }
    }
    if (floats.empty())
        throw Error(program.name + " has no float tensor among its inputs, so it has no gradient");
    for (const std::string& name : names) {
        const auto found = std::ranges::find(known, name);
        if (found == known.end())
            throw Error(
                fmt::format("'{}' is not a float tensor input of {}{}", name, program.name, suggestion(name, known)));
        if (std::ranges::count(names, name) > 1)
            throw Error(fmt::format("the gradient of '{}' is asked for twice", name));
        named.push_back(floats[found - known.begin()]);
    }
    return names.empty() ? floats : named;
}

/// Gives out the names and shapes of buffers that are added to a program.
class NewBuffers {
public:
    explicit NewBuffers(const Program& program) {
        for (const auto& [name, symbol] : symbolsOf(program))
            taken_.insert(name);
        for (const Buffer& buffer : program.buffers) {
            taken_.insert(buffer.name);
            for (const Axis& axis : buffer.shape)
                if (isStar(axis))
                    stars_.emplace(axis.size, axis.star);
        }
    }

    std::string name(const std::string& wanted) {
        std::string name = wanted;
        for (int number = 2; !taken_.insert(name).second; ++number)
            name = fmt::format("{}_{}", wanted, number);
        return name;
    }

    Buffer holding(const Value& value) {
        Shape shape;
        for (const Expr& size : value.shape)
            shape.push_back({size, stars_.contains(size) ? stars_.at(size) : ""});
        return {name("saved_" + (value.name.empty() ? "value" : value.name)),
                Buffer::Role::Input,
                value.perItem,
                {computeType(value.type)},
                shape};
    }

private:
    std::set<std::string> taken_;
    std::map<Expr, std::string> stars_;
};

class BackwardBuilder {
public:
    BackwardBuilder(const Program& program, const sections::Attention& attention)
        : program_(program), attention_(attention), builder_(program.name + "_backward"), buffers_(program),
          gradients_(program.values.size()) {}

    /// The values in `kept` are read from further inputs.
    Program build(const std::vector<int>& wanted, const std::vector<ValueId>& kept) {
        for (const ScalarInput& scalar : program_.scalars)
            builder_.addScalar(scalar);
        std::vector<Tensor> inputs;
        for (const Buffer& buffer : program_.buffers)
            if (buffer.role == Buffer::Role::Input)
                inputs.push_back(addInput(buffer));
        addOutputGradients();
        std::map<ValueId, Tensor> saved;
        for (const ValueId id : kept)
            saved.emplace(id, addInput(buffers_.holding(program_[id])));
        addForwardValues(inputs, saved);
        if (program_.items)
            builder_.requireItems(program_.items);

        findDependents(wanted);
        std::map<int, Tensor> found;
        for (std::size_t id = program_.values.size(); id-- > 0;) {
            const Value& value = program_.values[id];
            const std::optional<Tensor> gradient = depends_[id] ? totalFor(id) : std::nullopt;
            if (gradient && is<Input>(value))
                found.emplace(std::get<Input>(value.operation).buffer, *gradient);
            else if (gradient)
                passBack(value, values_[id], *gradient);
        }
        for (const int id : wanted) {
            const Tensor& input = inputs[id];
            const DataType type = computeType(input.type);
            addOutput(id, found.contains(id) ? found.at(id)
                                             : mapOf(builder_, input.shape, type, zero(type), {}, input.perItem));
        }
        Program backward = builder_.finish();
        backward.requirements = program_.requirements;
        backward.orderedStars = program_.orderedStars;
        backward.isBackward = true;
        return backward;
    }

private:
    /// Inside, a `*S` is an axis like any other.
    Tensor addInput(const Buffer& buffer) {
        Tensor input = builder_.addInput(buffer);
        for (Axis& axis : input.shape)
            axis.star.clear();
        return input;
    }

    void addOutput(int input, const Tensor& gradient) {
        const Buffer& buffer = program_.buffers[input];
        Tensor result = gradient;
        result.shape = buffer.shape;
        result.type = buffer.types.front();
        result.typeFrom = buffer.types.size() > 1 ? std::optional(input) : std::nullopt;
        builder_.addOutput(buffers_.name("grad_" + buffer.name), result);
    }

    void addOutputGradients() {
        for (const Output& output : program_.outputs) {
            const Buffer& buffer = program_.buffers[output.buffer];
            if (!holdsFloats(buffer))
                continue;
            const Tensor given = addInput({buffers_.name("grad_" + buffer.name), Buffer::Role::Input, buffer.perItem,
                                           buffer.types, buffer.shape});
            if (!output.isDetached)
                send(output.value, withShape(builder_, given, plainShape(program_[output.value].shape)));
        }
    }

    void addForwardValues(const std::vector<Tensor>& inputs, const std::map<ValueId, Tensor>& saved) {
        for (Value value : program_.values) {
            const auto id = static_cast<ValueId>(values_.size());
            if (auto* product = std::get_if<Product>(&value.operation))
                product->isScores = attention_[id] == AttentionRole::Scores;
            value.place.clear();
            values_.push_back(is<Input>(value)     ? inputs[std::get<Input>(value.operation).buffer]
                              : saved.contains(id) ? keepType(builder_, saved.at(id), value.type)
                                                   : builder_.adopt(value, operandsOf(value)));
        }
        for (DeviceSplit split : program_.deviceSplits) {
            split.sizes = values_[at(split.sizes)].id;
            builder_.adopt(split);
        }
    }

    std::vector<Tensor> operandsOf(const Value& value) const {
        std::vector<Tensor> operands;
        for (const ValueId operand : value.operands)
            operands.push_back(values_[at(operand)]);
        return operands;
    }

    bool flowsTo(const Value& value, int operand) const {
        return depends_[at(value.operands[operand])] && std::ranges::count(value.detached, operand) == 0;
    }

    void findDependents(const std::vector<int>& wanted) {
        for (const Value& value : program_.values) {
            bool depends = is<Input>(value) && std::ranges::count(wanted, std::get<Input>(value.operation).buffer) > 0;
            for (int operand = 0; operand < std::ssize(value.operands); ++operand)
                depends = depends || flowsTo(value, operand);
            depends_.push_back(depends && isFloat(value.type));
        }
    }

    void send(ValueId id, const Tensor& gradient) {
        const Value& value = program_[id];
        if (!isFloat(value.type))
            return;
        const Tensor typed =
            keepType(builder_, value.perItem ? asList(builder_, gradient) : gradient, arithmeticType(value.type));
        std::optional<Tensor>& total = gradients_[at(id)][typed.perItem];
        total = total ? applied(builder_, "add", {*total, typed}) : typed;
    }

    /// What the items send to a tensor that they share is summed over them, as late as a broadcast allows.
    std::optional<Tensor> totalFor(std::size_t id) {
        const Value& value = program_.values[id];
        const auto& [single, list] = gradients_[id];
        if (!list || value.perItem || (!single && isBroadcast(program_, value)))
            return list ? list : single;
        const Tensor summed = dropAxes(builder_, sum(builder_, stackItems(builder_, *list, 0), {0}), {0});
        return single ? applied(builder_, "add", {*single, summed}) : summed;
    }

    bool isWeights(ValueId id) const {
        return attention_[id] == AttentionRole::Scores || attention_[id] == AttentionRole::Weights;
    }

    void passBack(const Value& value, const Tensor& result, const Tensor& gradient) {
        if (sendThroughLogSumExp(value, result, gradient))
            return;
        Step step{value, result, operandsOf(value), gradient, {}};
        for (const ValueId operand : value.operands)
            step.isWeights.push_back(isWeights(operand));
        for (int operand = 0; operand < std::ssize(value.operands); ++operand) {
            if (!flowsTo(value, operand) || (operand == 1 && sendToSharedMatrix(step)))
                continue;
            if (const std::optional<Tensor> share = gradientOfOperand(builder_, step, operand))
                send(value.operands[operand], *share);
        }
    }

    /// For y = log(sum(exp(x - top))) + top, PyTorch's formula exp(x - y), which needs only y.
    bool sendThroughLogSumExp(const Value& y, const Tensor& result, const Tensor& gradient) {
        const Expr a = operandVariable(0, y.type), b = operandVariable(1, y.type);
        const auto has = [](const Value& value, const Expr& body) {
            return is<Map>(value) && std::get<Map>(value.operation).body == body;
        };
        const auto first = [&](const Value& value) -> const Value& { return program_[value.operands[0]]; };
        if (!has(y, a + b) || y.detached != std::vector{1} || !has(first(y), apply(Op::Log, {a})))
            return false;
        const Value& total = first(first(y));
        if (!is<Reduce>(total) || std::get<Reduce>(total.operation).kind != ReduceKind::Sum ||
            !has(first(total), apply(Op::Exp, {a})))
            return false;
        const Value& shifted = first(first(total));
        if (!has(shifted, a - b) || shifted.detached != std::vector{1} || !first(y).detached.empty() ||
            !total.detached.empty() || !first(total).detached.empty())
            return false;
        const Value& top = program_[shifted.operands[1]];
        if (!isBroadcast(program_, top) || top.operands[0] != y.operands[1])
            return false;
        send(shifted.operands[0], map(builder_, {values_[at(shifted.operands[0])], result, gradient}, y.type,
                                      [](const Elements& e) { return e[2] * apply(Op::Exp, {e[0] - e[1]}); }));
        return true;
    }

    /// A layer's weights serve a whole batch. Their gradient is one deep product, and not a sum of one for each.
    bool sendToSharedMatrix(const Step& step) {
        const Value& spread = program_[step.value.operands[1]];
        if (!is<Product>(step.value) || !is<Reindex>(spread) || spread.operands.size() != 1 ||
            isWeights(step.value.operands[0]))
            return false;
        const Tensor& matrix = values_[at(spread.operands[0])];
        const int rank = rankOf(step.gradient.shape);
        const Shape sides(step.operands[1].shape.end() - 2, step.operands[1].shape.end());
        if (matrix.shape != sides || std::get<Reindex>(spread.operation).index !=
                                         std::vector{positionVariable(rank - 2), positionVariable(rank - 1)})
            return false;
        const auto rows = [&](const Tensor& x) { return flatten(builder_, x, 0, -2); };
        send(spread.operands[0],
             builder_.add(Product{}, {transpose(builder_, rows(step.operands[0]), 0, 1), rows(step.gradient)},
                          step.gradient.type, sides));
        return true;
    }

    const Program& program_;
    const sections::Attention& attention_;
    Builder builder_;
    NewBuffers buffers_;
    // By value of the forward pass.
    std::vector<Tensor> values_;
    std::vector<bool> depends_;
    /// The sums so far of what is one tensor, and of what is a list.
    std::vector<std::array<std::optional<Tensor>, 2>> gradients_;
};

bool isWorthKeeping(const Program& program, const Value& value) {
    const bool hasPlannedShape =
        std::ranges::none_of(value.shape, [](const Expr& size) { return size.time() == Time::Kernel; });
    return sections::isComputedWhole(program, value) && !is<JoinItems>(value) && !is<Scatter>(value) &&
           hasPlannedShape && std::ssize(value.shape) <= maxAxes;
}

std::size_t inputsOf(const Program& program) {
    return static_cast<std::size_t>(std::ranges::count(program.buffers, Buffer::Role::Input, &Buffer::role));
}

/// Of the values that a backward pass was offered, those that it reads.
std::vector<ValueId> readBy(const Program& backward, const std::vector<ValueId>& offered) {
    const std::size_t first = inputsOf(backward) - offered.size();
    std::vector<ValueId> read;
    for (const Value& value : backward.values)
        if (const auto* input = std::get_if<Input>(&value.operation); input && std::size_t(input->buffer) >= first)
            read.push_back(offered[std::size_t(input->buffer) - first]);
    return read;
}

} // namespace

Passes differentiate(const Program& program, const std::vector<std::string>& inputs, CostlyValues costly) {
    if (program.isBackward)
        throw Error(program.name + " is a backward pass, and second derivatives are not supported");
    const std::vector<int> wanted = buffersNamed(program, inputs);
    Passes passes{program, {}};
    withStackRoom([&] {
        const sections::Attention attention = sections::findAttention(program, sections::Attention::Forms::Softmax);
        std::vector<ValueId> kept;
        for (std::size_t id = 0; costly == CostlyValues::Keep && id < program.values.size(); ++id)
            if (isWorthKeeping(program, program.values[id]) && attention.roles[id] != AttentionRole::Scores)
                kept.push_back(ValueId(id));
        if (!kept.empty())
            kept = readBy(BackwardBuilder(program, attention).build(wanted, kept), kept);
        passes.backward = BackwardBuilder(program, attention).build(wanted, kept);
        std::size_t next = inputsOf(passes.backward) - kept.size();
        for (const ValueId id : kept) {
            passes.forward.outputs.push_back({static_cast<int>(passes.forward.buffers.size()), id});
            passes.forward.buffers.emplace_back(passes.backward.buffers[next++]).role = Buffer::Role::Output;
        }
    });
    return passes;
}

} // namespace gradients

Program gradient(const Program& program, const std::vector<std::string>& inputs) {
    return Program(std::make_shared<ir::Program>(
        gradients::differentiate(program.ir(), inputs, gradients::CostlyValues::ComputeAgain).backward));
}
} // namespace tileroll
