#include "description/blocks.hpp"
#include "description/parser.hpp"
#include "program/rewrite.hpp"
#include "support/nearest_name.hpp"

#include <algorithm>
#include <cmath>
#include <fmt/format.h>
#include <set>

namespace tileroll {
namespace language {
namespace {

/// Reads entries, each as what its name is in the program.
class SampleReader {
public:
    SampleReader(const Source& source, const ir::Program& program, Sample& sample) : source_(source), sample_(sample) {
        scalars_ = ir::symbolsOf(program);
        for (const ir::ScalarInput& scalar : program.scalars)
            if (scalar.isSeed)
                seeds_.insert(scalar.variable.asVariable()->name);
        for (const Buffer& buffer : program.buffers) {
            if (buffer.role != Buffer::Role::Output)
                tensors_.emplace(buffer.name, &buffer);
            for (const Axis& axis : buffer.shape)
                stars_.insert(scalars_.extract(axis.star));
        }
    }

    void read(const Yaml& key, const Yaml& value) {
        name_ = key.text;
        if (const auto scalar = scalars_.find(name_); scalar != scalars_.end())
            sample_.scalars[name_] = readScalars(*scalar->second.asVariable(), value);
        else if (const auto star = stars_.find(name_); star != stars_.end())
            sample_.stars[name_] = readStar(star->second.perItem(), value);
        else if (const auto tensor = tensors_.find(name_); tensor != tensors_.end())
            readTensor(*tensor->second, value);
        else if (name_ == "items")
            sample_.items = size(value);
        else
            source_.fail(key.offset, inQuotes(name_) + " is not an input or a size" + suggestion(name_, names()));
    }

private:
    [[noreturn]] void refuse(const Yaml& node, std::string_view expected) const {
        source_.fail(node.offset, fmt::format("expected {} for '{}', not {}", expected, name_, node.describe()));
    }

    std::vector<std::string> names() const {
        std::vector<std::string> all{"items"};
        for (const auto* group : {&scalars_, &stars_})
            for (const auto& [name, symbol] : *group)
                all.push_back(name);
        for (const auto& [name, buffer] : tensors_)
            all.push_back(name);
        return all;
    }

    Scalar number(const Yaml& node) const {
        const auto value = parseScalar(node.text);
        if (!value)
            refuse(node, "a number");
        return *value;
    }

    /// Takes 1e6 too.
    std::int64_t whole(const Yaml& node) const {
        const Scalar value = number(node);
        if (const auto* exact = std::get_if<std::int64_t>(&value))
            return *exact;
        const auto* real = std::get_if<double>(&value);
        if (!real || !(std::abs(*real) <= 0x1p53) || *real != std::floor(*real))
            refuse(node, "a whole number of at most 64 bits");
        return static_cast<std::int64_t>(*real);
    }

    std::int64_t size(const Yaml& node) const {
        const std::int64_t value = whole(node);
        if (value < 0)
            refuse(node, "a size of 0 or more");
        return value;
    }

    Scalar scalar(const Variable& variable, const Yaml& node) const {
        if (const auto bits = parseUnsigned(node.text); bits && seeds_.contains(variable.name))
            return *bits;
        if (variable.type.isIndex)
            return variable.lowest ? size(node) : whole(node);
        const auto value = parseScalar(node.text);
        const double real = value ? std::visit([](auto x) { return static_cast<double>(x); }, *value) : 0;
        if (variable.type == Type(DataType::F64) ? !value : !value || (real != 0 && real != 1))
            refuse(node, variable.type == Type(DataType::F64) ? "a number" : "true or false");
        return variable.type == Type(DataType::F64) ? Scalar(real) : Scalar(real != 0);
    }

    template <class Read>
    auto perItem(const Yaml& node, bool isList, bool mayBeList, Read read) const {
        if (isList && !mayBeList)
            source_.fail(node.offset, fmt::format("'{}' is the same for all items, so it takes one value", name_));
        PerItem<decltype(read(node))> result{{}, isList};
        for (const Yaml& entry : isList ? std::span(node.children) : std::span(&node, 1))
            result.entries.push_back(read(entry));
        return result;
    }

    static bool isNested(const Yaml& node) {
        return std::ranges::count(node.children, Yaml::Kind::List, &Yaml::kind) > 0;
    }

    PerItem<Scalar> readScalars(const Variable& variable, const Yaml& node) const {
        return perItem(node, node.kind == Yaml::Kind::List, variable.perItem,
                       [&](const Yaml& entry) { return scalar(variable, entry); });
    }

    PerItem<std::vector<std::int64_t>> readStar(bool mayDiffer, const Yaml& node) const {
        const auto star = perItem(node, isNested(node), true, [&](const Yaml& entry) {
            std::vector<std::int64_t> axes;
            for (const Yaml& axis : elementsOf(source_, entry, "a list of sizes"))
                axes.push_back(size(axis));
            if (axes.size() > maxAxes)
                refuse(entry, fmt::format("at most {} axes", maxAxes));
            return axes;
        });
        if (!mayDiffer && std::ranges::count(star.entries, star.entries.front()) != std::ssize(star.entries))
            source_.fail(node.offset, fmt::format("*{} must be the same for all items", name_));
        return star;
    }

    void flatten(const Yaml& node, std::vector<Scalar>& values) const {
        if (node.kind != Yaml::Kind::List)
            return values.push_back(number(node));
        for (const Yaml& child : node.children)
            flatten(child, values);
    }

    DataType type(const Buffer& buffer, const Yaml& node) const {
        std::vector<std::string_view> declared;
        for (const DataType type : buffer.types) {
            if (parseDataType(node.text) == type)
                return type;
            declared.push_back(nameOf(type));
        }
        refuse(node, fmt::to_string(fmt::join(declared, " or ")));
    }

    void readTensor(const Buffer& buffer, const Yaml& node) {
        if (node.kind != Yaml::Kind::Map)
            refuse(node, "{min: a, max: b}, {values: [...]} or {dtypes: [...]}");
        expectKeys(source_, node, {"min", "max", "values", "dtypes"});
        TensorSample& tensor = sample_.tensors[name_];
        tensor = {.logicalShape = tensor.logicalShape, .physicalIndex = tensor.physicalIndex};
        const auto real = [](const Scalar& x) { return std::visit([](auto v) { return static_cast<double>(v); }, x); };
        for (const auto& [key, bound] : {std::pair{"min", &tensor.min}, {"max", &tensor.max}})
            if (const Yaml* given = node.find(key); given && !std::isfinite(real(*(*bound = number(*given)))))
                refuse(*given, "a finite number");
        if (tensor.min && tensor.max && real(*tensor.min) > real(*tensor.max))
            source_.fail(node.offset, fmt::format("the min of '{}' is above its max", name_));
        if (const Yaml* values = node.find("values"))
            tensor.values = perItem(*values, buffer.perItem && isNested(*values), true, [&](const Yaml& entry) {
                std::vector<Scalar> flat;
                flatten(entry, flat);
                return flat;
            });
        if (const Yaml* types = node.find("dtypes")) {
            const bool isSingle = !buffer.perItem && types->kind == Yaml::Kind::List && types->children.size() == 1;
            tensor.types =
                perItem(isSingle ? types->children.front() : *types, types->kind == Yaml::Kind::List && !isSingle,
                        buffer.perItem, [&](const Yaml& entry) { return type(buffer, entry); });
        }
    }

    const Source& source_;
    Sample& sample_;
    std::map<std::string, Expr> scalars_;
    std::map<std::string, Expr> stars_;
    std::map<std::string, const Buffer*> tensors_;
    std::set<std::string> seeds_;
    std::string name_;
};

} // namespace

Sample readSample(const Source& source, const Yaml& block, const ir::Program& program) {
    expectMap(source, block, "names with their sample values");
    Sample sample;
    SampleReader reader(source, program, sample);
    for (std::size_t i = 0; i < block.keys.size(); ++i)
        reader.read(block.keys[i], block.children[i]);
    source.at(block.offset, [&] { sample.itemCount(); });
    return sample;
}

} // namespace language

void Sample::set(const Program& program, std::string_view name, std::string_view value) {
    using namespace language;
    const Source nowhere({}, {});
    SampleReader(nowhere, program.ir(), *this).read({Yaml::Kind::Text, 0, std::string(name)}, parseOption(value));
}

std::optional<std::int64_t> Sample::itemCount() const {
    std::optional<std::int64_t> count = items;
    std::string first = "items";
    const auto meet = [&](const std::string& name, const auto& list) {
        if (!list.isList)
            return;
        if (count && *count != std::ssize(list.entries))
            throw Error(
                fmt::format("'{}' gives {} items, but '{}' gives {}", name, list.entries.size(), first, *count));
        count = std::ssize(list.entries);
        first = name;
    };
    for (const auto& [name, list] : scalars)
        meet(name, list);
    for (const auto& [name, list] : stars)
        meet(name, list);
    for (const auto& [name, tensor] : tensors) {
        meet(name, tensor.values);
        meet(name, tensor.types);
    }
    return count;
}

} // namespace tileroll
