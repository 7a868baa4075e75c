#include "workload/sample.hpp"

#include "binding/signature.hpp"
#include "reference/formula.hpp"
#include "reference/numbers.hpp"

#include <tileroll/error.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <set>

namespace tileroll {
namespace {

using Shape = std::vector<std::int64_t>;

/// SplitMix64. The standard library's distributions differ between its versions.
class Random {
public:
    explicit Random(std::uint64_t seed) : state_(seed) {}

    std::uint64_t next() {
        std::uint64_t bits = state_ += 0x9E3779B97F4A7C15;
        bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9;
        bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB;
        return bits ^ (bits >> 31);
    }

private:
    std::uint64_t state_;
};

double asReal(const Scalar& value) {
    return std::visit([](auto number) { return static_cast<double>(number); }, value);
}

std::int64_t asInteger(const Scalar& value) {
    if (const auto* real = std::get_if<double>(&value))
        return reference::truncateTo(DataType::I64, *real);
    return std::holds_alternative<bool>(value) ? std::get<bool>(value) : std::get<std::int64_t>(value);
}

void storeScalar(const TensorView& tensor, std::int64_t offset, const Scalar& value) {
    if (const auto* real = std::get_if<double>(&value))
        reference::storeReal(tensor.type, elementAt(tensor, offset), *real);
    else
        reference::storeInteger(tensor.type, elementAt(tensor, offset), asInteger(value));
}

/// A missing end is the default, unless that lies on the wrong side of the other end.
std::pair<Scalar, Scalar> rangeFor(DataType type, std::optional<Scalar> min, std::optional<Scalar> max) {
    const bool isUnsigned = type == DataType::Bool || type == DataType::U8;
    const double high = isFloat(type) ? 2 : isUnsigned ? static_cast<double>(reference::highestIntegerOf(type)) : 100;
    const double low = isUnsigned ? 0 : -high;
    if (!min)
        min = max && asReal(*max) <= low ? asReal(*max) - (high - low) : low;
    if (!max)
        max = asReal(*min) >= high ? asReal(*min) + (high - low) : high;
    if (!(asReal(*min) <= asReal(*max)))
        throw Error(fmt::format("the sample's min, {}, is above its max, {}", asReal(*min), asReal(*max)));
    return {*min, *max};
}

bool isInput(const Buffer& buffer) {
    return buffer.role == Buffer::Role::Input || buffer.role == Buffer::Role::InPlace;
}

class Sampler {
public:
    Sampler(const ir::Program& program, const Sample& sample) : program_(program), sample_(sample) {
        for (const ir::ScalarInput& scalar : program.scalars)
            if (scalar.defaultValue)
                defaults_[scalar.variable.asVariable()->name] = scalar.defaultValue;
    }

    HostArguments make(std::optional<std::uint64_t> seed) {
        requireEverything();
        HostArguments inputs;
        inputs.scalars = scalarsOf(sample_);
        const auto items = static_cast<std::size_t>(sample_.itemCount().value_or(impliedItems()));
        requireRoomFor(items);
        for (const Buffer& buffer : program_.buffers) {
            if (!isInput(buffer))
                continue;
            inputs.tensors.try_emplace(buffer.name);
            for (std::size_t item = 0; item < (buffer.perItem ? items : 1); ++item)
                inputs.add(buffer.name, Tensor::allocate(typeOf(buffer, item), shapeOf(buffer, item)));
        }
        for (const ir::ScalarInput& scalar : program_.scalars)
            if (const auto given = inputs.scalars.find(scalar.variable.asVariable()->name);
                given != inputs.scalars.end() && scalar.variable.perItem() && given->second.size() == 1)
                given->second.resize(items, Scalar(given->second[0]));
        if (!seed)
            return inputs;
        Random seeds(*seed);
        for (const Buffer& buffer : program_.buffers)
            for (std::size_t item = 0; isInput(buffer) && item < inputs.tensors[buffer.name].size(); ++item)
                fill(buffer, item, inputs.tensors[buffer.name][item], seeds.next());
        return inputs;
    }

private:
    void requireEverything() const {
        std::set<std::string> missing;
        const auto require = [&](const Expr& e) {
            for (const Expr& symbol : variablesOf(e))
                if (const std::string& name = symbol.asVariable()->name;
                    !sample_.scalars.contains(name) && !defaults_.contains(name))
                    missing.insert(name);
        };
        for (const ir::ScalarInput& scalar : program_.scalars)
            require(scalar.variable);
        for (const Buffer& buffer : program_.buffers)
            for (const Axis& axis : isInput(buffer) ? buffer.shape : std::vector<Axis>()) {
                if (axis.star.empty())
                    require(axis.size);
                else if (!sample_.stars.contains(axis.star))
                    missing.insert(axis.star);
            }
        if (!missing.empty())
            throw Error(
                fmt::format("there is no value for {}: give {} in the description's `sample` or as --set {}=..., "
                            "or give data with --input",
                            fmt::join(missing, ", "), missing.size() == 1 ? "it" : "each", *missing.begin()));
    }

    /// Before anything is allocated, since even an untouched tensor costs a page.
    void requireRoomFor(std::size_t items) {
        if (items > maxItems)
            throw Error(fmt::format("the sample has {} items, but the most is {}", items, maxItems));
        // Its view, the owner of its storage, and what the plan keeps of it.
        constexpr double bookkeeping = 384;
        double bytes = 0;
        for (const Buffer& buffer : program_.buffers) {
            const std::size_t count = buffer.perItem ? items : 1;
            bytes += bookkeeping * static_cast<double>(count);
            const std::size_t distinct = hasLists() ? count : std::min<std::size_t>(count, 1);
            for (std::size_t item = 0; isInput(buffer) && item < distinct; ++item)
                bytes += static_cast<double>(byteCount(shapeOf(buffer, item), sizeOf(typeOf(buffer, item)))) *
                         static_cast<double>(count) / static_cast<double>(distinct);
        }
        requireMemory(bytes, "the sample");
    }

    /// Otherwise all items are alike.
    bool hasLists() const {
        return std::ranges::any_of(sample_.scalars, [](const auto& entry) { return entry.second.isList; }) ||
               std::ranges::any_of(sample_.stars, [](const auto& entry) { return entry.second.isList; }) ||
               std::ranges::any_of(sample_.tensors, [](const auto& entry) { return entry.second.types.isList; });
    }

    /// `unbind` and `split` can tie the number of items to a size. Otherwise a list has one.
    std::int64_t impliedItems() {
        for (const ir::Requirement& requirement : program_.requirements) {
            if (requirement.holds.op() != Op::Equal)
                continue;
            const Expr difference = requirement.holds.operand(0) - requirement.holds.operand(1);
            const Expr rest = substitute(difference, {{itemCount(), Expr(0)}});
            const auto isKnown = [&](const Expr& v) {
                return !v.perItem() && sample_.scalars.contains(v.asVariable()->name);
            };
            if (rest != difference && std::ranges::all_of(variablesOf(rest), isKnown))
                return std::abs(evaluate(rest, 0));
        }
        return 1;
    }

    std::int64_t evaluate(const Expr& size, std::size_t item, const Shape& position = {}) {
        reference::Formula& formula = formulas_.try_emplace(size, size, reference::Mode::Nominal).first->second;
        formula.prepare([&](const Expr& symbol) {
            const std::string& name = symbol.asVariable()->name;
            const auto given = sample_.scalars.find(name);
            return reference::exactly(given != sample_.scalars.end() ? asInteger(given->second[item])
                                                                     : defaults_.at(name).asInteger().value());
        });
        reference::Range result;
        formula.evaluate(
            [&](const Variable& axis, std::span<reference::Range> block) {
                block[0] = reference::exactly(position.at(axis.id));
            },
            {&result, 1});
        return result.low;
    }

    DataType typeOf(const Buffer& buffer, std::size_t item) const {
        const PerItem<DataType>& types = entryFor(buffer).types;
        return types.entries.empty() ? buffer.types[0] : types[item];
    }

    Shape shapeOf(const Buffer& buffer, std::size_t item) {
        Shape shape;
        for (const Axis& axis : buffer.shape) {
            const Shape sizes =
                axis.star.empty() ? Shape{evaluate(axis.size, item)} : sample_.stars.at(axis.star)[item];
            shape.insert(shape.end(), sizes.begin(), sizes.end());
        }
        return shape;
    }

    const TensorSample& entryFor(const Buffer& buffer) const {
        static const TensorSample silent;
        const auto found = sample_.tensors.find(buffer.name);
        return found == sample_.tensors.end() ? silent : found->second;
    }

    void fill(const Buffer& buffer, std::size_t item, const TensorView& tensor, std::uint64_t seed) {
        const TensorSample& entry = entryFor(buffer);
        fillRandomly(tensor, seed, entry.min, entry.max);
        if (entry.values.entries.empty())
            return;
        const std::vector<Scalar>& values = entry.values[item];
        Shape logical = entry.logicalShape.empty() ? tensor.shape : Shape();
        for (const Expr& size : entry.logicalShape)
            logical.push_back(evaluate(size, item));
        if (std::ssize(values) != byteCount(logical, 1))
            throw Error(fmt::format("the sample gives {} values for '{}'{}, whose shape [{}] has {}", values.size(),
                                    buffer.name, buffer.perItem ? fmt::format(" in item {}", item) : "",
                                    fmt::join(logical, ", "), byteCount(logical, 1)));
        const Shape strides = stridesOf(tensor);
        Odometer at(logical, stridesOf({.shape = logical}));
        for (const Scalar& value : values) {
            std::int64_t offset = entry.physicalIndex.empty() ? at.offset() : 0;
            for (std::size_t axis = 0; axis < entry.physicalIndex.size(); ++axis)
                offset += evaluate(entry.physicalIndex[axis], item, at.position()) * strides[axis];
            storeScalar(tensor, offset, value);
            at.advance();
        }
    }

    const ir::Program& program_;
    const Sample& sample_;
    std::map<std::string, Expr> defaults_;
    std::unordered_map<Expr, reference::Formula> formulas_;
};

} // namespace

std::map<std::string, std::vector<Scalar>> scalarsOf(const Sample& sample) {
    std::map<std::string, std::vector<Scalar>> scalars;
    for (const auto& [name, values] : sample.scalars)
        scalars[name] = values.entries;
    return scalars;
}

HostArguments sampleInputs(const ir::Program& program, const Sample& sample, std::optional<std::uint64_t> seed) {
    return Sampler(program, sample).make(seed);
}

void fillRandomly(const TensorView& tensor, std::uint64_t seed, std::optional<Scalar> min, std::optional<Scalar> max) {
    const auto [low, high] = rangeFor(tensor.type, min, max);
    const std::int64_t count = elementCount(tensor);
    Random random(seed);
    if (isFloat(tensor.type)) {
        const double first = asReal(low);
        const double last = asReal(high);
        for (std::int64_t i = 0; i < count; ++i) {
            const double fraction = static_cast<double>(random.next() >> 11) * 0x1p-53;
            reference::storeReal(tensor.type, elementAt(tensor, i), std::lerp(first, last, fraction));
        }
        return;
    }
    const auto inType = [&](const Scalar& end) {
        return static_cast<std::uint64_t>(std::clamp(asInteger(end), reference::lowestIntegerOf(tensor.type),
                                                     reference::highestIntegerOf(tensor.type)));
    };
    const std::uint64_t first = inType(low);
    // Zero stands for all 2^64.
    const std::uint64_t choices = inType(high) - first + 1;
    for (std::int64_t i = 0; i < count; ++i) {
        const std::uint64_t step = choices == 0 ? random.next() : random.next() % choices;
        reference::storeInteger(tensor.type, elementAt(tensor, i), static_cast<std::int64_t>(first + step));
    }
}

} // namespace tileroll
