#include "sections/temporaries.hpp"

#include "sections/views.hpp"
#include "support/check.hpp"
#include "support/stack.hpp"

#include <algorithm>

namespace tileroll::sections {
namespace {

Expr restVariable(const char* name, std::size_t split, const Expr& length) {
    return variable(
        {.origin = Origin::DeviceSize, .name = name, .id = static_cast<int>(split), .lowest = 0, .highest = length});
}

std::string describe(const ir::Value& value) {
    if (!value.name.empty())
        return value.name;
    if (is<ir::Reduce>(value))
        return "reduced";
    if (is<ir::Product>(value))
        return "product";
    if (is<ir::Scan>(value))
        return "scanned";
    if (is<ir::Scatter>(value))
        return "scattered";
    if (is<ir::Sort>(value))
        return "order";
    return is<ir::JoinItems>(value) ? "joined" : "held";
}

} // namespace

Expr plannedBound(const Expr& size) {
    if (size.time() != Time::Kernel)
        return size;
    const Expr bound = upperBound(size, [](const Variable& v) { return v.origin == Origin::DeviceSize; });
    check(bool(bound), "a size in device memory has an upper bound");
    return max(bound, 0);
}

int Temporaries::add(Buffer buffer, Contents contents) {
    const int id = static_cast<int>(buffers_.size());
    buffer.name += "_" + std::to_string(id);
    buffer.role = Buffer::Role::Temporary;
    buffers_.push_back(std::move(buffer));
    contents_.emplace(id, contents);
    return id;
}

const ir::DeviceSplit* Temporaries::packingOf(const ir::Value& value) const {
    const auto varies = [](const Expr& size) { return size.perItem() || size.time() == Time::Kernel; };
    if (std::ranges::count_if(value.shape, varies) != 1)
        return nullptr;
    for (const ir::DeviceSplit& split : program_.deviceSplits)
        if (contains(value.shape, split.size))
            return &split;
    return nullptr;
}

Buffer Temporaries::bufferFor(ir::ValueId id, DataType type) const {
    const ir::Value& value = program_[id];
    // Pieces whose sizes only the device knows lie end to end, so they need no more room than what was split.
    const ir::DeviceSplit* packing = packingOf(value);
    Buffer buffer{.name = describe(value), .perItem = value.perItem && packing == nullptr, .types = {type}};
    for (const Expr& size : value.shape)
        buffer.shape.push_back({packing != nullptr && size == packing->size ? packing->length : plannedBound(size)});
    return buffer;
}

Index Temporaries::placeOf(ir::ValueId id, Index index) const {
    const ir::DeviceSplit* packing = packingOf(program_[id]);
    for (std::size_t axis = 0; packing != nullptr && axis < index.size(); ++axis)
        if (program_[id].shape[axis] == packing->size)
            index[axis] = packing->offset + index[axis];
    return index;
}

Expr Temporaries::hold(ir::ValueId id, DataType type, const Index& index) {
    const auto [entry, isNew] = held_.try_emplace({id, type});
    if (isNew)
        entry->second = add(bufferFor(id, type), Held{id});
    return load(entry->second, type, placeOf(id, index));
}

int Temporaries::addVersion(int buffer, Contents contents) {
    const int id = firstVersion + static_cast<int>(storages_.size());
    storages_.push_back(storageOf(buffer));
    contents_.emplace(id, contents);
    return id;
}

int Temporaries::scattered(ir::ValueId id) {
    if (stackIsLow())
        return onNewStack([&] { return scattered(id); });
    if (const auto known = scattered_.find(id); known != scattered_.end())
        return known->second;
    const ScatterPlan& plan = planOf(id);
    const ir::ValueId base = program_[id].operands[0];
    int before = 0;
    if (plan.overwritesBase)
        before = is<ir::Scatter>(program_[base]) ? scattered(base) : plan.buffer.value();
    else
        before = plan.buffer ? addVersion(*plan.buffer, Base{id}) : add(bufferFor(id, program_[id].type), Base{id});
    return scattered_[id] = addVersion(before, Scattered{id, before});
}

int Temporaries::copyOf(int buffer) {
    const auto [entry, isNew] = copies_.try_emplace(buffer);
    if (isNew) {
        const Buffer& input = (*this)[buffer];
        Buffer copy{.name = input.name + "_copy", .perItem = input.perItem, .types = {input.types[0]}};
        for (const Expr& size : sizesOf(input))
            copy.shape.push_back({size});
        entry->second = add(std::move(copy), Copy{buffer});
    }
    return entry->second;
}

int Temporaries::piecesOf(std::size_t split) {
    const auto [entry, isNew] = pieces_.try_emplace(split);
    if (isNew) {
        const Expr count = program_[program_.deviceSplits[split].sizes].shape[0];
        entry->second = add({.name = "pieces", .types = {DataType::I64}, .shape = {{2}, {count + 1}}}, Pieces{split});
    }
    return entry->second;
}

Expr Temporaries::ofRest(const Expr& e) const {
    Substitution rest;
    for (std::size_t id = 0; id < program_.deviceSplits.size(); ++id) {
        rest.emplace(program_.deviceSplits[id].size, restSize(id));
        rest.emplace(program_.deviceSplits[id].offset, restOffset(id));
    }
    return substitute(e, rest);
}

Expr Temporaries::restSize(std::size_t split) const {
    return restVariable("rest_size", split, program_.deviceSplits[split].length);
}

Expr Temporaries::restOffset(std::size_t split) const {
    return restVariable("rest_offset", split, program_.deviceSplits[split].length);
}

Access Temporaries::homeOf(const Expr& deviceSize) {
    for (std::size_t id = 0; id < program_.deviceSplits.size(); ++id) {
        const ir::DeviceSplit& split = program_.deviceSplits[id];
        const bool isRest = deviceSize == restSize(id) || deviceSize == restOffset(id);
        if (!isRest && deviceSize != split.size && deviceSize != split.offset)
            continue;
        const bool isSize = deviceSize == split.size || deviceSize == restSize(id);
        const Expr piece = isRest ? program_[split.sizes].shape[0] : itemIndex();
        return {piecesOf(id), DataType::I64, {isSize ? 0 : 1, piece}, boolean(true)};
    }
    throw InternalError("internal error: a size in device memory belongs to no split");
}

} // namespace tileroll::sections
