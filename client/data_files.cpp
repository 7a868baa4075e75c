#include "data_files.hpp"

#include "binding/binding.hpp"
#include "command.hpp"
#include "io/file.hpp"
#include "io/tensor_file.hpp"
#include "pairing.hpp"
#include "reference/numbers.hpp"
#include "support/nearest_name.hpp"

#include <tileroll/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <list>
#include <numeric>
#include <optional>
#include <set>

namespace tileroll::client {
namespace {

struct Input {
    bool isList = false;
    bool isScalar = false;
    bool isInPlace = false;
};

std::map<std::string, Input> inputsOf(const ir::Program& program) {
    std::map<std::string, Input> inputs;
    for (const Buffer& buffer : program.buffers)
        if (buffer.role != Buffer::Role::Output)
            inputs[buffer.name] = {buffer.perItem, false, buffer.role == Buffer::Role::InPlace};
    for (const ir::ScalarInput& scalar : program.scalars)
        inputs[scalar.variable.asVariable()->name] = {scalar.variable.perItem(), true};
    return inputs;
}

template <class Map>
std::vector<std::string> keysOf(const Map& map) {
    std::vector<std::string> keys;
    keys.reserve(map.size());
    for (const auto& entry : map)
        keys.push_back(entry.first);
    return keys;
}

Scalar scalarAt(const Tensor& tensor, std::int64_t index) {
    const char* element = elementAt(tensor, index);
    if (isFloat(tensor.type))
        return reference::loadReal(tensor.type, element);
    const std::int64_t value = reference::loadInteger(tensor.type, element);
    return tensor.type == DataType::Bool ? Scalar(value != 0) : Scalar(value);
}

struct List : NamedList {
    /// Of each name.
    std::vector<TensorFile*> files{};
};

class InputReader {
public:
    explicit InputReader(const ir::Program& program) : program_(program), inputs_(inputsOf(program)) {}

    void open(const std::string& source) {
        const std::size_t equals = source.find('=');
        const std::string name = source.substr(0, equals);
        std::error_code ignored;
        if (equals != std::string::npos && inputs_.contains(name))
            readNamed(name, files_.emplace_back(source.substr(equals + 1)));
        else if (equals != std::string::npos && name.find('/') == std::string::npos &&
                 !std::filesystem::exists(source, ignored))
            throw Error(fmt::format("--input: {} is not an input{}", excerpt(name), suggestion(name, keysOf(inputs_))));
        else
            index(files_.emplace_back(source));
    }

    Data finish(std::map<std::string, std::vector<Scalar>> scalars) {
        readLists();
        for (const auto& [name, input] : inputs_)
            if (!isGiven(name) && !scalars.contains(name))
                readByName(name, input);
        scalars.merge(data_.inputs.scalars);
        data_.inputs.scalars = std::move(scalars);
        requireTheRest();
        requireFit();
        return std::move(data_);
    }

private:
    bool isGiven(const std::string& name) const {
        return data_.inputs.tensors.contains(name) || data_.inputs.scalars.contains(name);
    }

    void add(const std::string& name, TensorFile& file, const std::string& key) {
        const Input& input = inputs_.at(name);
        const Tensor tensor = file.read(key);
        if (input.isInPlace && updated_.insert(&file).second)
            data_.metadata.merge(file.metadata());
        if (!input.isScalar) {
            data_.inputs.add(name, tensor);
            origins_[name].push_back(file.hasNames() ? excerpt(key) + " in " + file.path() : file.path());
            return;
        }
        if (elementCount(tensor) != 1 && (!input.isList || tensor.shape.size() != 1))
            throw Error(fmt::format("'{}' is a scalar, which a file holds as a tensor without axes, and not as {}",
                                    name, describe(tensor)));
        std::vector<Scalar>& values = data_.inputs.scalars[name];
        for (std::int64_t i = 0; i < elementCount(tensor); ++i)
            values.push_back(scalarAt(tensor, i));
    }

    void readNamed(const std::string& name, TensorFile& file) {
        std::vector<std::string> keys = file.names();
        if (inputs_.at(name).isList) {
            auto list = std::ranges::find(lists_, name, &List::input);
            if (list == lists_.end())
                list = lists_.insert(list, List{NamedList{name, {}}});
            list->names.insert(list->names.end(), keys.begin(), keys.end());
            list->files.resize(list->names.size(), &file);
            return;
        }
        if (isGiven(name))
            throw Error(fmt::format("--input gives '{}' twice, and it is not a list", name));
        if (std::ranges::count(keys, name) > 0)
            keys = {name};
        if (keys.size() != 1)
            throw Error(fmt::format("'{}' is not a list, and {} holds {}, none of that name", name, file.path(),
                                    counted(std::ssize(keys), "tensor")));
        add(name, file, keys.front());
    }

    /// The first list with names of its own gives the order of the others that have any.
    void readLists() {
        const List* model = nullptr;
        for (const List& list : lists_) {
            const bool isScalar = inputs_.at(list.input).isScalar;
            std::vector<std::size_t> order(list.names.size());
            std::iota(order.begin(), order.end(), 0);
            // One tensor may hold all of a list's scalars.
            if (hasOwnNames(list) && (!isScalar || list.names.size() > 1)) {
                model = model ? model : &list;
                order = partnersIn(list, *model);
            }
            if (!isScalar) {
                data_.inputs.tensors.try_emplace(list.input);
                data_.itemNames.try_emplace(list.input);
            }
            for (const std::size_t i : order) {
                add(list.input, *list.files[i], list.names[i]);
                if (!isScalar)
                    data_.itemNames[list.input].push_back(
                        list.files[i]->hasNames() ? list.names[i] : fmt::format("{}.{}", list.input, i));
            }
        }
    }

    void index(TensorFile& file) {
        findsByName_ = true;
        if (!file.hasNames())
            throw Error(
                fmt::format("{0} is a .npy file, whose array has no name: write --input NAME={0}", file.path()));
        for (const std::string& key : file.names())
            unread_.emplace(key, &file);
    }

    bool readKey(const std::string& name, const std::string& key) {
        const auto [first, end] = unread_.equal_range(key);
        if (first == end)
            return false;
        if (std::next(first) != end)
            throw Error(fmt::format("both {} and {} hold {}", first->second->path(), std::next(first)->second->path(),
                                    excerpt(key)));
        add(name, *first->second, key);
        unread_.erase(first);
        return true;
    }

    void readByName(const std::string& name, const Input& input) {
        if ((!input.isList || input.isScalar) && readKey(name, name))
            return;
        if (!input.isList)
            return;
        std::size_t count = 0;
        while (readKey(name, fmt::format("{}.{}", name, count)))
            ++count;
        const std::string prefix = name + '.';
        for (auto left = unread_.lower_bound(prefix); left != unread_.end() && left->first.starts_with(prefix); ++left)
            if (left->first.find_first_not_of("0123456789", prefix.size()) == std::string::npos)
                throw Error(fmt::format("{} holds {}, but no '{}{}'", left->second->path(), excerpt(left->first),
                                        prefix, count));
    }

    /// Lists that are absent are empty, but only if nothing suggests a mistake: no list has items, and the files hold
    /// nothing else. Planning reports a missing scalar.
    void requireTheRest() {
        const bool hasItems = std::ranges::any_of(program_.buffers, [&](const Buffer& buffer) {
            const auto found = data_.inputs.tensors.find(buffer.name);
            return buffer.perItem && found != data_.inputs.tensors.end() && !found->second.empty();
        });
        const bool listsAreEmpty = !hasItems && unread_.empty() && findsByName_;
        for (const auto& [name, input] : inputs_) {
            if (isGiven(name))
                continue;
            if (input.isList && listsAreEmpty) {
                if (input.isScalar)
                    data_.inputs.scalars.try_emplace(name);
                else
                    data_.inputs.tensors.try_emplace(name);
            } else if (!input.isScalar) {
                const std::string key = input.isList ? name + ".0" : name;
                throw Error(fmt::format("no --input holds '{}', and there is no --input {}=FILE{}", key, name,
                                        unread_.empty() ? "" : suggestion(key, keysOf(unread_))));
            }
        }
    }

    void requireFit() const {
        try {
            const Signature signature(program_);
            const Binding binding(signature, data_.inputs, Binding::Inputs);
        } catch (const Error& error) {
            throw Error(error.what() + originsOfTensorsIn(error.what()));
        }
    }

    /// A line for each tensor that a message mentions, since the library knows only inputs and the numbers of items.
    std::string originsOfTensorsIn(const std::string& message) const {
        const auto mentions = [&](const std::string& text) { return message.find(text) != std::string::npos; };
        std::string lines;
        for (const auto& [name, origins] : origins_) {
            if (!inputs_.at(name).isList && mentions("input '" + name + "'"))
                lines += fmt::format("\n'{}' is {}", name, origins.front());
            for (std::size_t item = 0; inputs_.at(name).isList && item < origins.size(); ++item)
                if (mentions(fmt::format("item {} of input '{}'", item, name)) ||
                    mentions(fmt::format("(item {})", item)))
                    lines += fmt::format("\nitem {} of '{}' is {}", item, name, origins[item]);
        }
        return lines;
    }

    const ir::Program& program_;
    std::map<std::string, Input> inputs_;
    std::list<TensorFile> files_;
    /// Those that are given as NAME=FILE, in the order of the command line.
    std::vector<List> lists_;
    bool findsByName_ = false;
    std::multimap<std::string, TensorFile*> unread_;
    std::set<const TensorFile*> updated_;
    /// Where each tensor of each input was read.
    std::map<std::string, std::vector<std::string>> origins_;
    Data data_;
};

} // namespace

Data readInputs(const ir::Program& program, const std::vector<std::string>& sources,
                std::map<std::string, std::vector<Scalar>> scalars) {
    InputReader reader(program);
    for (const std::string& source : sources)
        reader.open(source);
    return reader.finish(std::move(scalars));
}

void writeOutputs(const std::string& file, const ir::Program& program, const Arguments& results, const Data& data) {
    const auto& itemNames = data.itemNames;
    NamedTensors tensors;
    std::set<std::string> taken;
    for (const ir::Output& output : program.outputs)
        if (const Buffer& buffer = program.buffers[output.buffer]; !buffer.perItem)
            taken.insert(buffer.name);
    for (const ir::Output& output : program.outputs) {
        const Buffer& buffer = program.buffers[output.buffer];
        const auto kept = itemNames.find(buffer.name);
        // Checkpoints of a model and of its optimizer's state have the same names, which the first output keeps.
        const bool clashes = kept != itemNames.end() &&
                             std::ranges::any_of(kept->second, [&](const auto& key) { return taken.contains(key); });
        if (clashes)
            Report::warn({fmt::format("the names of '{0}' are taken by another output, so they start with '{0}.'",
                                      buffer.name)});
        for (std::size_t item = 0; const TensorView& tensor : results.tensors.at(buffer.name)) {
            std::string key = buffer.name;
            if (kept != itemNames.end())
                key = (clashes ? key + '.' : "") + kept->second[item];
            else if (buffer.perItem)
                key += fmt::format(".{}", item);
            taken.insert(key);
            tensors.emplace_back(key, tensor);
            ++item;
        }
    }
    writeSafetensors(file, tensors, data.metadata);
}

} // namespace tileroll::client
