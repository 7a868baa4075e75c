#include "interpret/graph_memory.hpp"

#include "interpret/graph_values.hpp"
#include "io/tensor.hpp"
#include "support/check.hpp"

#include <cstring>

namespace tileroll::interpret {
namespace {

/// As a float, a NaN.
constexpr Number poison{-0x0123456789};

template <class Stored>
Number transfer(char* address, const Number* written) {
    Stored stored{};
    constexpr bool isReal = std::is_floating_point_v<Stored>;
    if (written) {
        stored = isReal ? Stored(written->real()) : Stored(written->integer());
        std::memcpy(address, &stored, sizeof stored);
    }
    std::memcpy(&stored, address, sizeof stored);
    return isReal ? Number::ofReal(double(stored)) : Number{std::int64_t(stored)};
}

Number transfer(const TensorView& tensor, std::int64_t offset, const Number* written) {
    check(!isRowMajor(tensor) || (offset >= 0 && offset < elementCount(tensor)), "an access is inside its tensor");
    char* const address = elementAt(tensor, offset);
    switch (tensor.type) {
    case DataType::F32: return transfer<float>(address, written);
    case DataType::F64: return transfer<double>(address, written);
    case DataType::BF16: {
        // The upper half of an f32.
        const Number bits{written ? reinterpret(DataType::I32, DataType::F32, roundedToBf16(*written)).bits >> 16 : 0};
        const Number held = transfer<std::int16_t>(address, written ? &bits : nullptr);
        return reinterpret(DataType::F32, DataType::I32, {held.bits << 16});
    }
    case DataType::I8: return transfer<std::int8_t>(address, written);
    case DataType::I16: return transfer<std::int16_t>(address, written);
    case DataType::I32: return transfer<std::int32_t>(address, written);
    case DataType::I64: return transfer<std::int64_t>(address, written);
    default: check(tensor.type == DataType::U8 || tensor.type == DataType::Bool, "the interpreter has the type");
    }
    return transfer<std::uint8_t>(address, written);
}

} // namespace

void GraphMemory::declare(const op::Declare& declare) {
    if (graph_[declare.storage].kind == Storage::Kind::Shared && declare.base)
        sharedBases_[declare.storage] = *declare.base.asInteger();
    unknown_.erase(declare.storage);
    const auto key = std::int64_t(declare.storage);
    private_.erase(private_.lower_bound({key, 0, 0}), private_.lower_bound({key + 1, 0, 0}));
}

Number GraphMemory::cell(StorageId id, std::size_t item, int workitem, std::int64_t offset, const Number* written) {
    const auto in = [&](Cells& cells, std::array<std::int64_t, 3> key, Number initial) {
        Number& held = cells.try_emplace(key, initial).first->second;
        return written ? held = *written : held;
    };
    const Storage& storage = graph_[id];
    if (storage.kind != Storage::Kind::Global) {
        check(offset >= 0 && offset < storage.size, "an access is inside " + storage.name);
        if (sharedBases_.contains(id))
            return in(private_, {-1, 0, sharedBases_.at(id) + offset * sizeOf(storage.type)}, poison);
        return in(private_, {int(id), storage.kind == Storage::Kind::Register ? workitem : 0, offset}, poison);
    }
    const Buffer& buffer = graph_.buffers[storage.buffer];
    if (!buffer.perItem)
        item = 0;
    if (!buffer.isTemporary())
        return transfer(arguments_->tensors.at(buffer.name).at(item), offset, written);
    return in(*temporaries_, {storage.buffer, std::int64_t(item), offset},
              buffer.role == Buffer::Role::ZeroedTemporary ? Number() : poison);
}

} // namespace tileroll::interpret
