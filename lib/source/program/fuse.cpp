// The second program's values are appended to the first's. Each of its inputs is new, or linked to a tensor of the
// first, whose shape then settles its size symbols. A `*S` that turns out to be [M, N] stays one axis, of size M * N,
// with a reshape at each buffer.
#include <tileroll/error.hpp>
#include <tileroll/substitution.hpp>

#include "program/casts.hpp"
#include "program/rewrite.hpp"
#include "program/views.hpp"
#include "support/nearest_name.hpp"
#include "support/stack.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <utility>

namespace tileroll {
namespace ir {
namespace {

bool isInput(const Buffer& buffer) {
    return buffer.role != Buffer::Role::Output;
}

int bufferNamed(const Program& program, const std::string& name, bool wantsInput) {
    std::vector<std::string> known;
    for (int id = 0; id < std::ssize(program.buffers); ++id) {
        const Buffer& buffer = program.buffers[id];
        if (wantsInput ? !isInput(buffer) : buffer.role == Buffer::Role::Input)
            continue;
        if (buffer.name == name)
            return id;
        known.push_back(buffer.name);
    }
    throw Error(fmt::format("{} has no {} '{}'{}", program.name, wantsInput ? "tensor input" : "output", name,
                            suggestion(name, known)));
}

[[noreturn]] void refuseClash(const std::string& name) {
    throw Error(fmt::format("'{}' names different things in the two programs; rename one", name));
}

/// Scalars of one name become one, which is a size if either was.
void mergeScalars(Program& first, Program& second) {
    Substitution merged;
    std::vector<ScalarInput> added;
    const std::map<std::string, Expr> taken = symbolsOf(first);
    for (const ScalarInput& scalar : second.scalars) {
        const Variable& its = *scalar.variable.asVariable();
        const auto shared = std::ranges::find(first.scalars, its.name,
                                              [](const ScalarInput& s) { return s.variable.asVariable()->name; });
        if (shared == first.scalars.end()) {
            if (taken.contains(its.name))
                refuseClash(its.name);
            added.push_back(scalar);
            continue;
        }
        shared->isSeed |= scalar.isSeed;
        Variable both = *shared->variable.asVariable();
        if (both.type != its.type || both.perItem != its.perItem || shared->defaultValue != scalar.defaultValue)
            throw Error(fmt::format("both programs have a scalar '{}', but declare it differently", its.name));
        both.origin = its.origin == Origin::Size ? its.origin : both.origin;
        both.lowest = its.lowest ? its.lowest : both.lowest;
        merged.insert({{shared->variable, variable(both)}, {scalar.variable, variable(both)}});
    }
    // The requirement that a size is not negative names the same variable as a scalar that has no bound.
    for (Program* program : {&first, &second}) {
        Substitution own;
        for (const ScalarInput& scalar : program->scalars)
            if (merged.contains(scalar.variable))
                own.emplace(scalar.variable, merged.at(scalar.variable));
        replaceVariables(*program, own);
    }
    second.scalars = std::move(added);
}

class Fusion {
public:
    Fusion(Program first, Program second, const std::map<std::string, std::string>& feeds)
        : first_(std::move(first)), second_(std::move(second)), builder_(first_.name + "_" + second_.name) {
        for (const auto& [input, output] : feeds)
            fed_.insert(links_[bufferNamed(second_, input, true)] = bufferNamed(first_, output, false));
        for (int id = 0; id < std::ssize(second_.buffers); ++id)
            for (int other = 0; other < std::ssize(first_.buffers); ++other)
                if (isInput(second_.buffers[id]) && isInput(first_.buffers[other]) &&
                    first_.buffers[other].name == second_.buffers[id].name)
                    links_.try_emplace(id, other);
    }

    Program run() {
        mergeScalars(first_, second_);
        for (const Program* program : {&first_, &second_})
            for (const ScalarInput& scalar : program->scalars)
                builder_.addScalar(scalar);
        std::vector<Tensor> inputs;
        for (const Buffer& buffer : first_.buffers)
            if (isInput(buffer))
                inputs.push_back(addInput(buffer));
        const std::vector<Tensor> values = append(first_, inputs);
        stored_ = inputs;
        stored_.resize(first_.buffers.size());
        for (const Output& output : first_.outputs)
            stored_[output.buffer] = resultFor(first_.buffers[output.buffer], values[static_cast<int>(output.value)]);

        settleSymbols();
        const std::vector<Tensor> results = append(second_, secondInputs());
        for (const Program* program : {&first_, &second_})
            if (program->items)
                builder_.requireItems(program->items);
        addOutputs(results);
        Program fused = builder_.finish();
        fused.schedule = second_.schedule;
        fused.isBackward = first_.isBackward || second_.isBackward;
        checkNames(fused);
        return fused;
    }

private:
    Tensor addInput(Buffer buffer) {
        buffer.role = Buffer::Role::Input;
        return builder_.addInput(std::move(buffer));
    }

    /// `value`, with the axes of the buffer that it goes to.
    static Tensor resultFor(const Buffer& buffer, Tensor value) {
        value.shape = buffer.shape;
        value.isRounded = false;
        value.input.reset();
        return value;
    }

    std::vector<Tensor> append(const Program& program, const std::vector<Tensor>& inputs) {
        std::vector<Tensor> values;
        for (const Value& value : program.values) {
            if (const auto* input = std::get_if<Input>(&value.operation)) {
                values.push_back(inputs[input->buffer]);
                continue;
            }
            std::vector<Tensor> operands;
            for (const ValueId operand : value.operands)
                operands.push_back(values[static_cast<int>(operand)]);
            values.push_back(builder_.adopt(value, operands));
        }
        for (const DeviceSplit& split : program.deviceSplits)
            builder_.adopt({values[static_cast<int>(split.sizes)].id, split.length, split.size, split.offset});
        for (const Requirement& requirement : program.requirements)
            builder_.require(requirement.holds, [&] { return requirement.message; }, requirement.shown);
        for (const std::string& warning : program.warnings)
            builder_.warn(warning);
        for (const std::string& star : program.orderedStars)
            builder_.keepOrderOf(&program == &first_ ? Shape{{0, star}} : stars_.at(star));
        return values;
    }

    std::string cannotLink(int input) const {
        const Buffer &to = second_.buffers[input], &from = first_.buffers[links_.at(input)];
        const auto text = [](const Buffer& b) { return describe(Tensor{{}, b.types.front(), b.shape, b.perItem}); };
        return fmt::format("'{}' of {} is {}, and cannot take '{}' of {}, which is {}", to.name, second_.name, text(to),
                           from.name, first_.name, text(from));
    }

    /// Whether a new input has it, and so gives it when planning.
    bool isGiven(const Expr& symbol) const {
        for (int id = 0; id < std::ssize(second_.buffers); ++id)
            if (isInput(second_.buffers[id]) && !links_.contains(id))
                for (const Axis& axis : second_.buffers[id].shape)
                    if (dependsOn(axis.size, symbol))
                        return true;
        return false;
    }

    /// Solves `declared = actual` for its one open symbol, if it is linear in it.
    void solve(const Expr& declared, const Expr& actual) {
        const std::vector<Expr> symbols = variablesOf(declared);
        const auto isOpen = [&](const Expr& symbol) { return open_.contains(symbol); };
        if (std::ranges::count_if(symbols, isOpen) != 1)
            return;
        const Expr symbol = *std::ranges::find_if(symbols, isOpen), scale = coefficientOf(declared, symbol);
        if (!scale || scale.asInteger().value_or(0) <= 0)
            return;
        const Expr value = max(floorDiv(actual - substitute(declared - scale * symbol, replacements_), scale), 0);
        if (isGiven(symbol) && (value.perItem() > symbol.perItem() || !(value.asVariable() || value.asInteger())))
            return;
        replacements_[symbol] = value;
        open_.erase(symbol);
    }

    void matchShape(int input) {
        const Shape &declared = second_.buffers[input].shape, &actual = first_.buffers[links_.at(input)].shape;
        const auto star = starOf(declared), its = starOf(actual);
        const int extra = rankOf(actual) - rankOf(declared);
        if ((star ? extra < -1 : extra != 0) || (its && (!star || *its < *star || *its > *star + extra)))
            throw Error(cannotLink(input));
        for (int axis = 0; axis < rankOf(declared); ++axis) {
            const Axis& mine = declared[axis];
            if (axis != star) {
                solve(mine.size, actual[star && axis > *star ? axis + extra : axis].size);
            } else if (open_.erase(mine.size) > 0) {
                stars_[mine.star] = {actual.begin() + axis, actual.begin() + axis + extra + 1};
                replacements_[mine.size] = elementCount(stars_[mine.star]);
                if (replacements_[mine.size].perItem() && !mine.size.perItem())
                    throw Error(cannotLink(input) + fmt::format(": *{} must be the same for all items", mine.star));
            }
        }
    }

    /// The second program's symbols get their values from the first's shapes, or else names that are free.
    void settleSymbols() {
        const std::map<std::string, Expr> taken = symbolsOf(builder_.program()), own = symbolsOf(second_);
        for (const auto& [name, symbol] : own)
            if (std::ranges::count(builder_.program().scalars, symbol, &ScalarInput::variable) == 0)
                open_.insert(symbol);
        for (int round = 0; round < 2; ++round)
            for (const auto& [input, source] : links_)
                matchShape(input);
        for (const Expr& symbol : open_) {
            Variable renamed = *symbol.asVariable();
            while (taken.contains(renamed.name) || (renamed != *symbol.asVariable() && own.contains(renamed.name)))
                renamed.name += "_2";
            replacements_[symbol] = variable(renamed);
            stars_[symbol.asVariable()->name] = {{variable(renamed), renamed.name}};
        }
        renumberVariables();
        replaceVariables(second_, replacements_);
    }

    /// Those that name a buffer or a device split by its number.
    void renumberVariables() {
        int next = static_cast<int>(builder_.program().buffers.size());
        for (int id = 0; id < std::ssize(second_.buffers) && isInput(second_.buffers[id]); ++id) {
            const Buffer& buffer = second_.buffers[id];
            const auto link = links_.find(id);
            const ElementType type = types_.emplace_back(
                link != links_.end() ? storedType(link->second) : ElementType{buffer.types.front(), next++});
            const bool isFirsts = link != links_.end() && type.from;
            replacements_[typeOf(buffer, id)] =
                !type.from ? Expr(static_cast<int>(type.type))
                           : typeOf(isFirsts ? first_.buffers[*type.from] : buffer, *type.from);
        }
        int firstFree = 0;
        for (const DeviceSplit& split : first_.deviceSplits)
            firstFree = std::max(firstFree, split.offset.asVariable()->id + 1);
        for (const DeviceSplit& split : second_.deviceSplits) {
            for (const Expr& piece : {split.size, split.offset}) {
                Variable moved = *piece.asVariable();
                moved.id += firstFree;
                moved.highest = substitute(moved.highest, replacements_);
                replacements_[piece] = variable(moved);
            }
        }
    }

    ElementType storedType(int id) const {
        const Buffer& buffer = first_.buffers[id];
        return elementTypeOf(builder_, {.type = buffer.types.front(), .input = isInput(buffer) ? id : buffer.typeFrom});
    }

    Shape spreadStar(const Shape& shape) const {
        Shape spread;
        for (const Axis& axis : shape)
            std::ranges::copy(isStar(axis) ? stars_.at(axis.star) : Shape{axis}, std::back_inserter(spread));
        return spread;
    }

    /// The shape that the second program's values have: a `*S` stays one only if it stands for one.
    Shape packStar(Shape shape) const {
        for (Axis& axis : shape)
            if (isStar(axis))
                axis.star = stars_.at(axis.star).size() == 1 ? stars_.at(axis.star).front().star : "";
        return shape;
    }

    /// What the second program would read from the first one's buffer.
    Tensor linked(int input) {
        const Buffer &to = second_.buffers[input], &from = first_.buffers[links_.at(input)];
        const bool isAmong = from.types.size() == 1 && std::ranges::count(to.types, from.types.front()) > 0;
        if (to.perItem != from.perItem || (!isAmong && to.types != from.types))
            throw Error(cannotLink(input));
        Tensor value = stored_[links_.at(input)];
        if (from.role != Buffer::Role::Input)
            value = castTo(builder_, value, types_[input]);
        value = castTo(builder_, value, {to.types.front()});
        return conformTo(builder_, value, spreadStar(to.shape), [&] { return cannotLink(input); });
    }

    std::vector<Tensor> secondInputs() {
        std::vector<Tensor> inputs;
        for (int id = 0; id < std::ssize(types_); ++id) {
            Buffer buffer = second_.buffers[id];
            const Shape packed = packStar(std::exchange(buffer.shape, spreadStar(buffer.shape)));
            inputs.push_back(withShape(builder_, links_.contains(id) ? linked(id) : addInput(buffer), packed));
        }
        return inputs;
    }

    void addOutput(const std::string& name, Tensor value, const ElementType& type) {
        const bool hasOneType = !type.from || builder_.program().buffers[*type.from].types.size() == 1;
        if (hasOneType)
            value = keepType(builder_, value, type.type);
        value.typeFrom = hasOneType ? std::nullopt : type.from;
        builder_.addOutput(name, value);
    }

    void addOutputs(const std::vector<Tensor>& results) {
        std::map<int, Tensor> inPlace;
        for (const Output& output : first_.outputs) {
            const Buffer& buffer = first_.buffers[output.buffer];
            if (isInput(buffer))
                inPlace[output.buffer] = stored_[output.buffer];
            else if (!fed_.contains(output.buffer))
                addOutput(buffer.name, stored_[output.buffer], storedType(output.buffer));
        }
        for (const Output& output : second_.outputs) {
            const Buffer& buffer = second_.buffers[output.buffer];
            Tensor value = resultFor(buffer, results[static_cast<int>(output.value)]);
            value.shape = packStar(value.shape);
            value = withShape(builder_, value, spreadStar(buffer.shape));
            const auto link = links_.find(output.buffer);
            if (!isInput(buffer))
                addOutput(buffer.name, value, buffer.typeFrom ? types_[*buffer.typeFrom] : ElementType{value.type});
            else if (link == links_.end())
                inPlace[*types_[output.buffer].from] = value;
            else if (const Buffer& target = first_.buffers[link->second]; isInput(target))
                inPlace[link->second] =
                    conformTo(builder_, value, target.shape, [&] { return cannotLink(link->first); });
            else
                addOutput(buffer.name, value, types_[output.buffer]);
        }
        for (const auto& [buffer, value] : inPlace)
            builder_.addInPlaceOutput(buffer, value);
    }

    static void checkNames(const Program& program) {
        std::set<std::string> names;
        const auto add = [&](const std::string& name) {
            if (!names.insert(name).second)
                refuseClash(name);
        };
        for (const Buffer& buffer : program.buffers)
            add(buffer.name);
        for (const auto& [name, symbol] : symbolsOf(program))
            add(name);
    }

    Program first_;
    Program second_;
    Builder builder_;
    /// The buffer of the first program that each linked input of the second is, and the outputs among those.
    std::map<int, int> links_;
    std::set<int> fed_;
    /// What each buffer of the first program holds once it has run, before the store's rounding.
    std::vector<Tensor> stored_;
    // Of the second program: the type of each input, the symbols not yet settled, and what replaces the others.
    std::vector<ElementType> types_;
    std::set<Expr> open_;
    Substitution replacements_;
    std::map<std::string, Shape> stars_;
};

} // namespace
} // namespace ir

Program fuse(const Program& first, const Program& second, const std::map<std::string, std::string>& feeds) {
    auto fused = std::make_shared<ir::Program>();
    withStackRoom([&] { *fused = ir::Fusion(first.ir(), second.ir(), feeds).run(); });
    return Program(std::move(fused));
}

} // namespace tileroll
