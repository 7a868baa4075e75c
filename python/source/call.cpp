#include "call.hpp"

#include "support/nearest_name.hpp"

#include <tileroll/error.hpp>

#include <fmt/format.h>

#include <bit>

namespace tileroll::python {
namespace {

/// A tensor's first word in the geometry. Its shape and strides follow.
struct Header {
    DataType type;
    Device::Kind deviceKind;
    bool readOnly;
    bool hasStrides;
    std::int16_t deviceIndex;
    std::uint16_t rank;
};

constexpr std::int64_t absent = -1;

std::optional<std::size_t> numberOf(const nb::dict& numbers, nb::handle name) {
    const nb::handle number = PyDict_GetItem(numbers.ptr(), name.ptr());
    return number.is_valid() ? std::optional(nb::cast<std::size_t>(number)) : std::nullopt;
}

Error unknownName(const Signature& signature, const std::string& name, bool isOutput) {
    std::vector<std::string> known;
    for (const std::size_t buffer : isOutput ? signature.outputs : signature.inputs)
        known.push_back(signature.program.buffers[buffer].name);
    for (const Signature::Symbol& symbol : signature.symbols)
        if (!isOutput)
            known.push_back(symbol.name());
    return Error{fmt::format("'{}' has no {} '{}'{}", signature.program.name, isOutput ? "output" : "input", name,
                             suggestion(name, known))};
}

Scalar readScalar(const Signature::Symbol& symbol, nb::handle value) {
    if (PyBool_Check(value.ptr()))
        return value.is(Py_True);
    if (PyFloat_Check(value.ptr()))
        return PyFloat_AsDouble(value.ptr());
    if (!PyLong_Check(value.ptr()))
        return readScalar(symbol, libraries().attr("number_of")(symbol.name().c_str(), value));
    if (std::int64_t integer = 0; nb::try_cast(value, integer))
        return integer;
    if (std::uint64_t bits = 0; symbol.isSeed && nb::try_cast(value, bits))
        return static_cast<std::int64_t>(bits);
    if (double real = 0; isFloat(symbol.variable.type().element) && nb::try_cast(value, real))
        return real;
    throw Error(fmt::format("'{}' does not fit in 64 bits", symbol.name()));
}

bool isSequence(nb::handle value) {
    return PyList_Check(value.ptr()) || PyTuple_Check(value.ptr()) || PyRange_Check(value.ptr());
}

PyObject* checked(PyObject* result) {
    if (!result)
        throw nb::python_error();
    return result;
}

/// A copy, which no other thread can change.
nb::list listOf(const Buffer& buffer, nb::handle value) {
    if (!isSequence(value) && (isTensor(value) || !nb::isinstance<nb::iterable>(value)))
        throw Error(fmt::format("'{}' must be a list of tensors, not {}", buffer.name, nb::inst_name(value).c_str()));
    return nb::steal<nb::list>(checked(PySequence_List(value.ptr())));
}

Tensor read(nb::handle object, const Buffer& buffer, std::size_t item, nb::list& capsules) try {
    return readTensor(object, capsules);
} catch (const Error& error) {
    throw Error(
        fmt::format("{}'{}' {}", buffer.perItem ? fmt::format("item {} of ", item) : "", buffer.name, error.what()));
}

} // namespace

Interface::Interface(const ir::Program& program) : signature(program) {
    for (std::size_t id = 0; id < program.buffers.size(); ++id)
        buffers[program.buffers[id].name.c_str()] = id;
    for (std::size_t id = 0; id < signature.symbols.size(); ++id)
        symbols[signature.symbols[id].name().c_str()] = id;
}

std::vector<Scalar> readScalars(const Signature::Symbol& symbol, nb::handle value) {
    std::vector<Scalar> values;
    if (symbol.variable.perItem() && (isSequence(value) || isTensor(value))) {
        const nb::list items(isSequence(value) ? nb::borrow(value)
                                               : libraries().attr("numbers_of")(symbol.name().c_str(), value));
        for (const nb::handle item : items)
            values.push_back(readScalar(symbol, item));
    } else {
        values = {readScalar(symbol, value)};
        toNumber(symbol, values[0]);
    }
    return values;
}

nb::object toPython(Scalar value) {
    return std::visit([](auto number) { return nb::cast(number); }, value);
}

Call::Call(const Interface& interface, const nb::dict& inputs, const nb::dict& out)
    : interface_(interface), program_(interface.signature.program), tensors_(program_.buffers.size()) {
    const std::vector<nb::object> scalars = sortByName(inputs, out);
    // Iterating can run any code, so it all happens before the first tensor is read.
    for (std::size_t buffer = 0; buffer < tensors_.size(); ++buffer)
        if (tensors_[buffer].is_valid() && program_.buffers[buffer].perItem)
            tensors_[buffer] = listOf(program_.buffers[buffer], tensors_[buffer]);
    constexpr std::size_t wordsOfASmallCall = 64;
    geometry.reserve(wordsOfASmallCall);
    for (std::size_t buffer = 0; buffer < tensors_.size(); ++buffer)
        readBuffer(buffer);
    for (std::size_t id = 0; id < scalars.size(); ++id)
        readSymbol(interface.signature.symbols[id], scalars[id]);
}

std::vector<nb::object> Call::sortByName(const nb::dict& inputs, const nb::dict& out) {
    std::vector<nb::object> scalars(interface_.signature.symbols.size());
    const auto isOutput = [&](std::size_t buffer) { return program_.buffers[buffer].role == Buffer::Role::Output; };
    for (const auto [name, value] : inputs) {
        if (const auto buffer = numberOf(interface_.buffers, name); buffer && !isOutput(*buffer))
            tensors_[*buffer] = nb::borrow(value);
        else if (const auto symbol = numberOf(interface_.symbols, name))
            scalars[*symbol] = nb::borrow(value);
        else if (buffer)
            throw Error(
                fmt::format("'{0}' is an output: give its storage as out={{\"{0}\": ...}}", nb::str(name).c_str()));
        else
            throw unknownName(interface_.signature, nb::str(name).c_str(), false);
    }
    for (const auto [name, value] : out) {
        const auto buffer = numberOf(interface_.buffers, name);
        if (buffer && program_.buffers[*buffer].role == Buffer::Role::InPlace)
            throw Error(fmt::format("'{}' is written in place, so `out` cannot name it", nb::str(name).c_str()));
        if (!buffer || !isOutput(*buffer))
            throw unknownName(interface_.signature, nb::str(name).c_str(), true);
        tensors_[*buffer] = nb::borrow(value);
    }
    return scalars;
}

void Call::readBuffer(std::size_t buffer) {
    const Buffer& declared = program_.buffers[buffer];
    const nb::object& given = tensors_[buffer];
    if (!given.is_valid()) {
        geometry.push_back(absent);
        return;
    }
    const Py_ssize_t count = declared.perItem ? PyList_GET_SIZE(given.ptr()) : 1;
    geometry.push_back(count);
    order_.push_back(buffer);
    for (Py_ssize_t item = 0; item < count; ++item) {
        const nb::handle object = declared.perItem ? PyList_GET_ITEM(given.ptr(), item) : given.ptr();
        const Tensor tensor = read(object, declared, static_cast<std::size_t>(item), capsules);
        record(tensor);
        if (declared.role != Buffer::Role::Input && tensor.tensorClass->isTorch())
            written.append(object);
        if (tensor.device.kind != Device::Kind::Host && !tensor.tensorClass->isTorch())
            foreignOnGpu.append(object);
    }
}

void Call::record(const Tensor& tensor) {
    geometry.push_back(std::bit_cast<std::int64_t>(
        Header{tensor.type, tensor.device.kind, tensor.readOnly, !tensor.strides.empty(),
               static_cast<std::int16_t>(tensor.device.index), static_cast<std::uint16_t>(tensor.shape.size())}));
    for (const std::int64_t size : tensor.shape)
        geometry.push_back(size);
    for (const std::int64_t stride : tensor.strides)
        geometry.push_back(stride);
    addresses.push_back(tensor.data);
    if (!tensorClass || (tensor.tensorClass->isTorch() && !tensorClass->isTorch()))
        tensorClass = tensor.tensorClass;
    if (!device || device->kind == Device::Kind::Host)
        device = tensor.device;
}

void Call::readSymbol(const Signature::Symbol& symbol, nb::handle value) {
    if (symbol.variable.time() == Time::Launch) {
        const Expr& fallback = symbol.defaultValue;
        if (!value.is_valid() && !fallback)
            throw Error(fmt::format("the scalar '{}' is missing", symbol.name()));
        settings.push_back({&symbol, value.is_valid()     ? readScalar(symbol, value)
                                     : fallback.asFloat() ? Scalar(*fallback.asFloat())
                                                          : Scalar(*fallback.asInteger())});
        return;
    }
    if (!value.is_valid()) {
        geometry.push_back(absent);
        return;
    }
    const std::vector<Scalar>& values = planScalars_[symbol.name()] = readScalars(symbol, value);
    const bool isListOfOne = values.size() == 1 && isSequence(value);
    if (isListOfOne)
        listsOfOne_.push_back(&symbol.name());
    geometry.insert(geometry.end(), {static_cast<std::int64_t>(values.size()), isListOfOne});
    for (const Scalar& scalar : values)
        geometry.push_back(toNumber(symbol, scalar).bits);
}

// In `Arguments` one value serves every item, but Python's list of one value is a list of one item.
void Call::checkListsOfOne(const Arguments& arguments) const {
    const auto check = [&](const std::string& name, std::size_t items) {
        if (items != 1 && !listsOfOne_.empty())
            throw Error(fmt::format("all lists must be equally long, but '{}' has {} items and '{}' has 1", name, items,
                                    *listsOfOne_.front()));
    };
    for (const auto& [name, views] : arguments.tensors)
        check(name, views.size());
    for (const auto& [name, values] : arguments.scalars)
        check(name, values.size());
}

Arguments Call::arguments() const {
    Arguments arguments{.scalars = planScalars_};
    for (const Setting& setting : settings)
        arguments.scalars[setting.symbol->name()] = {setting.value};
    auto word = geometry.begin();
    const auto take = [&](std::uint16_t count) { return word += count, std::vector(word - count, word); };
    for (const Buffer& buffer : program_.buffers) {
        const std::int64_t count = *word++;
        if (count == absent)
            continue;
        std::vector<TensorView>& views = arguments.tensors[buffer.name];
        views.reserve(static_cast<std::size_t>(count));
        for (std::int64_t item = 0; item < count; ++item) {
            const auto header = std::bit_cast<Header>(*word++);
            views.push_back({.type = header.type,
                             .shape = take(header.rank),
                             .strides = take(header.hasStrides ? header.rank : 0),
                             .device = {header.deviceKind, header.deviceIndex},
                             .readOnly = header.readOnly});
        }
    }
    checkListsOfOne(arguments);
    return arguments;
}

void Call::addOutput(std::size_t buffer, const nb::list& tensors, std::vector<TensorView>& views) {
    tensors_[buffer] = program_.buffers[buffer].perItem ? nb::object(tensors) : nb::object(tensors[0]);
    order_.push_back(buffer);
    for (std::size_t item = 0; item < views.size(); ++item) {
        const Tensor tensor = read(tensors[item], program_.buffers[buffer], item, capsules);
        addresses.push_back(tensor.data);
        TensorView& view = views[item];
        view.type = tensor.type;
        view.shape.assign(tensor.shape.begin(), tensor.shape.end());
        view.strides.assign(tensor.strides.begin(), tensor.strides.end());
        view.device = tensor.device;
        view.readOnly = tensor.readOnly;
    }
}

void Call::update(Arguments& arguments) const {
    auto address = addresses.begin();
    for (const std::size_t buffer : order_)
        for (TensorView& view : arguments.tensors.at(program_.buffers[buffer].name))
            view.data = *address++;
    for (const Setting& setting : settings)
        arguments.scalars.at(setting.symbol->name())[0] = setting.value;
}

nb::list Call::results() const {
    nb::list results;
    for (const ir::Output& output : program_.outputs)
        results.append(tensors_[static_cast<std::size_t>(output.buffer)]);
    return results;
}

nb::list Call::tensors(std::optional<Buffer::Role> role) const {
    nb::list all;
    for (std::size_t buffer = 0; buffer < tensors_.size(); ++buffer) {
        if (role && role != program_.buffers[buffer].role)
            continue;
        if (program_.buffers[buffer].perItem)
            all.extend(tensors_[buffer]);
        else
            all.append(tensors_[buffer]);
    }
    return all;
}

std::vector<std::size_t> Call::counts() const {
    std::vector<std::size_t> counts;
    for (std::size_t buffer = 0; buffer < tensors_.size(); ++buffer)
        counts.push_back(program_.buffers[buffer].perItem ? nb::len(tensors_[buffer]) : 1);
    return counts;
}

nb::dict Call::scalars() const {
    nb::dict scalars;
    for (const Setting& setting : settings)
        scalars[setting.symbol->name().c_str()] = toPython(setting.value);
    for (const auto& [name, values] : planScalars_) {
        nb::list list;
        for (const Scalar value : values)
            list.append(toPython(value));
        scalars[name.c_str()] = values.size() == 1 ? nb::object(list[0]) : nb::object(list);
    }
    return scalars;
}

} // namespace tileroll::python
