// The checks of each tensor.
#include "binding/binding.hpp"
#include "support/target_kinds.hpp"

#include "binding/portable/reach.hpp"
#include "program/shape.hpp"
#include "support/check.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace tileroll {
namespace {

std::string whereIs(Device device) {
    return device.kind == Device::Kind::Host ? "the host"
                                             : fmt::format("{} device {}", nameOf(device.kind), device.index);
}

} // namespace

const TensorView& Binding::view(std::size_t buffer, std::size_t item) const {
    return (*tensors_[buffer].views)[signature_.program.buffers[buffer].perItem ? item : 0];
}

std::string Binding::label(std::size_t buffer, std::size_t item) const {
    const Buffer& declared = signature_.program.buffers[buffer];
    return fmt::format("{}{} '{}'", declared.perItem ? fmt::format("item {} of ", item) : "",
                       declared.role == Buffer::Role::Output ? "output" : "input", declared.name);
}

void Binding::refuseShape(std::size_t buffer, std::size_t item, const std::string& reason) const {
    throw Error(fmt::format("{} has shape [{}], which does not fit {}: {}", label(buffer, item),
                            fmt::join(view(buffer, item).shape, ", "), signature_.declaration(buffer), reason));
}

void Binding::readTensors(std::size_t buffer) {
    const Buffer& declared = signature_.program.buffers[buffer];
    const std::string_view role = declared.role == Buffer::Role::Output ? "output" : "input";
    const std::size_t count = declared.perItem ? items_ : 1;
    const auto found = arguments_.tensors.find(declared.name);
    if (found == arguments_.tensors.end())
        throw Error(fmt::format("the {} '{}' is missing", role, declared.name));
    if (const std::size_t given = found->second.size(); given != count)
        throw Error(
            declared.perItem
                ? fmt::format("the {} '{}' has {} items, but the lists have {}", role, declared.name, given, count)
                : fmt::format("the {} '{}' is not a list, but was given {} tensors", role, declared.name, given));

    Tensors& tensors = tensors_[buffer];
    tensors.views = &found->second;
    tensors.addresses.resize(count);
    tensors.types.assign(declared.types.size() > 1 ? count : 1, {static_cast<std::int64_t>(declared.types[0])});
    tensors.dense = {{1}};
    tensors.sizes.resize(declared.shape.size());
    for (std::size_t axis = 0; axis < declared.shape.size(); ++axis)
        if (signature_.starAt[buffer][axis] < 0)
            tensors.sizes[axis].resize(count);
    for (const Signature::Star& star : signature_.stars)
        if (star.source.buffer == buffer)
            symbols_[star.symbol].emplace(star.perItem ? count : 1);

    for (std::size_t item = 0; item < count; ++item) {
        checkKind(buffer, item);
        readShape(buffer, item);
        readMemory(buffer, item);
    }
}

void Binding::checkKind(std::size_t buffer, std::size_t item) {
    const Buffer& declared = signature_.program.buffers[buffer];
    const TensorView& tensor = (*tensors_[buffer].views)[item];
    if (tensor.type != declared.types[0]) {
        if (std::find(declared.types.begin(), declared.types.end(), tensor.type) == declared.types.end())
            throw Error(fmt::format("{} has type {}, but must be {}", label(buffer, item), nameOf(tensor.type),
                                    signature_.declaration(buffer)));
        tensors_[buffer].types[item] = {static_cast<std::int64_t>(tensor.type)};
        plain_ = false;
    }
    if (declared.typeFrom) {
        const auto model = static_cast<std::size_t>(*declared.typeFrom);
        if (const DataType type = view(model, item).type; type != tensor.type)
            throw Error(fmt::format("{} has type {}, but must have that of {}, {}", label(buffer, item),
                                    nameOf(tensor.type), label(model, item), nameOf(type)));
    }
    if (scope_ == Inputs)
        return;
    if (tensor.device.kind != device_.kind || (device_.kind != Device::Kind::Host && tensor.device != device_))
        throw Error(fmt::format("{} is on {}, but the kernel runs on {}", label(buffer, item), whereIs(tensor.device),
                                whereIs(device_)));
    if (tensor.readOnly && declared.role != Buffer::Role::Input)
        throw Error(fmt::format("{} is read-only, but the kernel writes it", label(buffer, item)));
}

void Binding::readShape(std::size_t buffer, std::size_t item) {
    const std::vector<std::int64_t>& shape = (*tensors_[buffer].views)[item].shape;
    const std::vector<int>& starAt = signature_.starAt[buffer];
    if (shape.size() > maxAxes && shape.size() > signature_.mostAxes(buffer))
        throw Error(fmt::format("{} has {} axes, but the most is {}", label(buffer, item), shape.size(),
                                signature_.mostAxes(buffer)));
    std::int64_t bytes = sizeOf(view(buffer, item).type);
    for (const std::int64_t size : shape) {
        if (size < 0)
            refuseShape(buffer, item, "a size is negative");
        bytes = portable::saturatingProduct(bytes, std::max<std::int64_t>(size, 1));
    }
    if (bytes > portable::mostBytes)
        refuseShape(buffer, item, "its size overflows");

    const auto refuseRank = [&] {
        const auto fixed = static_cast<std::size_t>(std::count(starAt.begin(), starAt.end(), -1));
        std::string reason = fmt::format("it needs {} {}", fixed, fixed == 1 ? "axis" : "axes");
        for (const Signature::Star& star : signature_.stars)
            if (std::count(starAt.begin(), starAt.end(), &star - signature_.stars.data()) == 0)
                continue;
            else if (star.source.buffer == buffer && (star.perItem || item == 0))
                reason += " or more";
            else
                reason = fmt::format("*{} is [{}] in {}", star.name, fmt::join(starShape(star, item), ", "),
                                     label(star.source.buffer, star.perItem ? item : 0));
        refuseShape(buffer, item, reason);
    };
    std::size_t next = 0;
    for (std::size_t axis = 0; axis < starAt.size(); ++axis) {
        if (starAt[axis] < 0) {
            if (next == shape.size())
                refuseRank();
            tensors_[buffer].sizes[axis][item] = {shape[next++]};
            continue;
        }
        const Signature::Star& star = signature_.stars[static_cast<std::size_t>(starAt[axis])];
        const bool defines = star.source.buffer == buffer && (star.perItem || item == 0);
        if (defines && shape.size() + 1 < starAt.size())
            refuseRank();
        std::int64_t elements = 1;
        for (const std::int64_t size : starShape(star, item)) {
            if (next == shape.size() || shape[next++] != size)
                refuseRank();
            elements *= size;
        }
        if (defines)
            (*symbols_[star.symbol])[item] = {elements};
    }
    if (next != shape.size())
        refuseRank();
}

void Binding::readMemory(std::size_t buffer, std::size_t item) {
    const TensorView& tensor = (*tensors_[buffer].views)[item];
    const std::size_t rank = tensor.shape.size();
    if (!tensor.strides.empty() && tensor.strides.size() != rank)
        throw Error(fmt::format("{} has {} axes but {} strides", label(buffer, item), rank, tensor.strides.size()));

    const auto address = static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(tensor.data));
    tensors_[buffer].addresses[item] = {address};
    std::int64_t elements = 1;
    bool rowMajor = true;
    for (std::size_t axis = rank; axis-- > 0; elements *= tensor.shape[axis])
        rowMajor &= tensor.strides.empty() || tensor.shape[axis] == 1 || tensor.strides[axis] == elements;
    if (elements == 0) {
        tensors_[buffer].addresses[item] = {0};
        return;
    }

    const int width = sizeOf(tensor.type);
    rowMajor_ &= rowMajor;
    const portable::Reach reach =
        rowMajor ? portable::Reach{0, elements * width}
                 : portable::Reach::of(width, tensor.shape.data(), tensor.strides.data(), static_cast<int>(rank));
    if (reach.overflows())
        throw Error(fmt::format("{} has strides [{}], whose offsets overflow", label(buffer, item),
                                fmt::join(tensor.strides, ", ")));
    if (scope_ == Inputs)
        return;
    if (!tensor.data)
        throw Error(fmt::format("{} has no data", label(buffer, item)));
    if ((address & (width - 1)) != 0)
        throw Error(fmt::format("{} is at {}, which is not aligned to its elements of {} bytes", label(buffer, item),
                                tensor.data, width));
    if (!reach.fitsAt(address))
        throw Error(fmt::format("{} reaches outside the address space", label(buffer, item)));
    const bool written = signature_.program.buffers[buffer].role != Buffer::Role::Input;
    if (written && !rowMajor && footprintOf(buffer, item).mayOverlapItself())
        throw Error(fmt::format("{} is written, but with shape [{}] and strides [{}] its elements may overlap",
                                label(buffer, item), fmt::join(tensor.shape, ", "), fmt::join(tensor.strides, ", ")));
    spans_.push_back({address - reach.before, address + reach.after, static_cast<std::uint32_t>(item),
                      static_cast<std::uint32_t>(buffer), written});
}

portable::Footprint Binding::footprintOf(std::size_t buffer, std::size_t item) const {
    const TensorView& tensor = view(buffer, item);
    const auto rank = static_cast<int>(tensor.shape.size());
    std::int64_t rowMajor[ir::maxStoredAxes];
    portable::rowMajorStrides(tensor.shape.data(), rank, rowMajor);
    return {tensors_[buffer].addresses[item].integer(), sizeOf(tensor.type), tensor.shape.data(),
            tensor.strides.empty() ? rowMajor : tensor.strides.data(), rank};
}

void Binding::checkOverlap() {
    const portable::OverlapFinder finder(
        [&](const portable::Span& span) { return footprintOf(span.buffer, span.item); });
    if (const auto pair = finder.find(spans_))
        throw Error(fmt::format("{} is written, but overlaps {} in memory", label(pair->first.buffer, pair->first.item),
                                label(pair->second.buffer, pair->second.item)));
}

} // namespace tileroll
