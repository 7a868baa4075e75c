#include "io/tensor.hpp"

#include <tileroll/error.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <unistd.h>

namespace tileroll {
namespace {

constexpr std::int64_t alignment = 64;

// The system promises more memory than it has and kills whoever touches it, so the tensors are counted here.
std::atomic<std::int64_t> liveBytes = 0;

std::int64_t machineBytes() {
    const std::int64_t physical = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    std::int64_t container = 0;
    return std::ifstream("/sys/fs/cgroup/memory.max") >> container ? std::min(physical, container) : physical;
}

std::int64_t freeBytes() {
    static const std::int64_t total = machineBytes();
    return total - liveBytes;
}

Error outOfMemory(double bytes, const std::string& purpose) {
    const auto gibibytes = [](auto count) { return static_cast<double>(count) / (1 << 30); };
    return Error(fmt::format("{} needs {:.1f} GiB of memory, and this machine has at most {:.1f} GiB left", purpose,
                             gibibytes(bytes), gibibytes(freeBytes())));
}

} // namespace

void requireMemory(double bytes, const std::string& purpose) {
    if (bytes > static_cast<double>(freeBytes()))
        throw outOfMemory(bytes, purpose);
}

Tensor Tensor::allocate(DataType type, std::vector<std::int64_t> shape) {
    Tensor tensor;
    tensor.type = type;
    tensor.shape = std::move(shape);
    const std::int64_t bytes = byteCount(tensor);
    if (bytes > freeBytes() || posix_memalign(&tensor.data, alignment, std::max(bytes, alignment)) != 0)
        throw outOfMemory(static_cast<double>(bytes), "a tensor " + describe(tensor));
    liveBytes += bytes;
    tensor.storage = std::shared_ptr<void>(tensor.data, [bytes](void* data) {
        std::free(data);
        liveBytes -= bytes;
    });
    return tensor;
}

Tensor Tensor::copyOf(const TensorView& source) {
    Tensor copy = allocate(source.type, source.shape);
    const std::int64_t count = elementCount(source);
    if (count > 0 && isRowMajor(source)) {
        std::memcpy(copy.data, source.data, byteCount(source));
        return copy;
    }
    Odometer from(source);
    for (std::int64_t i = 0; i < count; ++i, from.advance())
        std::memcpy(elementAt(copy, i), elementAt(source, from.offset()), sizeOf(source.type));
    return copy;
}

void HostArguments::add(const std::string& name, const Tensor& tensor) {
    tensors[name].push_back(tensor);
    storage.push_back(tensor.storage);
}

std::int64_t byteCount(std::span<const std::int64_t> shape, int elementBytes) {
    // The other axes of an empty tensor must fit too, since they make its strides.
    std::int64_t bytes = elementBytes;
    for (const std::int64_t size : shape) {
        if (size < 0)
            throw Error(fmt::format("the shape [{}] has a negative size", fmt::join(shape, ", ")));
        if (__builtin_mul_overflow(bytes, std::max<std::int64_t>(size, 1), &bytes))
            throw Error(fmt::format("the shape [{}] is too large: its bytes overflow 63 bits", fmt::join(shape, ", ")));
    }
    return std::ranges::count(shape, 0) > 0 ? 0 : bytes;
}

std::int64_t byteCount(const TensorView& tensor) {
    return byteCount(tensor.shape, sizeOf(tensor.type));
}

std::int64_t elementCount(const TensorView& tensor) {
    return byteCount(tensor.shape, 1);
}

std::vector<std::int64_t> stridesOf(const TensorView& tensor) {
    if (!tensor.strides.empty())
        return tensor.strides;
    std::vector<std::int64_t> strides(tensor.shape.size(), 1);
    for (std::size_t axis = strides.size(); axis-- > 1;)
        strides[axis - 1] = strides[axis] * tensor.shape[axis];
    return strides;
}

bool isRowMajor(const TensorView& tensor) {
    std::int64_t expected = 1;
    for (std::size_t axis = tensor.strides.size(); axis-- > 0; expected *= tensor.shape[axis])
        if (tensor.shape[axis] > 1 && tensor.strides[axis] != expected)
            return false;
    return true;
}

std::string describe(const TensorView& tensor) {
    return fmt::format("{}[{}]", nameOf(tensor.type), fmt::join(tensor.shape, ", "));
}

Odometer::Odometer(std::vector<std::int64_t> shape, std::vector<std::int64_t> strides)
    : shape_(std::move(shape)), strides_(std::move(strides)), position_(shape_.size()) {}

} // namespace tileroll
