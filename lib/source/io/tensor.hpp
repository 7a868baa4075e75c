// Tensors in host memory that own their storage.
#pragma once

#include <tileroll/arguments.hpp>

#include <memory>
#include <span>

namespace tileroll {

/// A view that keeps its memory alive. Copies share that memory, and may look at it through other shapes and strides.
struct Tensor : TensorView {
    std::shared_ptr<void> storage{};

    /// Row-major, aligned to 64 bytes and not initialised. Throws Error if the machine's memory cannot hold it
    /// beside the tensors that exist.
    static Tensor allocate(DataType type, std::vector<std::int64_t> shape);
    /// A row-major copy.
    static Tensor copyOf(const TensorView& source);
};

/// Arguments that keep their tensors alive. Copies share the tensors' memory.
struct HostArguments : Arguments {
    std::vector<std::shared_ptr<void>> storage{};

    /// Appends an item to `name`.
    void add(const std::string& name, const Tensor& tensor);
};

/// Throws Error for a negative size, or if the bytes do not fit in 63 bits.
std::int64_t byteCount(std::span<const std::int64_t> shape, int elementBytes);
std::int64_t byteCount(const TensorView& tensor);
std::int64_t elementCount(const TensorView& tensor);
/// The tensor's strides, also where it leaves them out.
std::vector<std::int64_t> stridesOf(const TensorView& tensor);
bool isRowMajor(const TensorView& tensor);
/// "f32[2, 3]".
std::string describe(const TensorView& tensor);
/// Throws Error if the machine's memory cannot hold that many more bytes.
void requireMemory(double bytes, const std::string& purpose);

/// Steps through the positions of a shape in row-major order, keeping their offset under some strides.
class Odometer {
public:
    Odometer(std::vector<std::int64_t> shape, std::vector<std::int64_t> strides);
    explicit Odometer(const TensorView& tensor) : Odometer(tensor.shape, stridesOf(tensor)) {}

    std::int64_t offset() const { return offset_; }
    const std::vector<std::int64_t>& position() const { return position_; }
    void advance() {
        for (std::size_t axis = shape_.size(); axis-- > 0;) {
            if (++position_[axis] < shape_[axis]) {
                offset_ += strides_[axis];
                return;
            }
            offset_ -= strides_[axis] * (shape_[axis] - 1);
            position_[axis] = 0;
        }
    }

private:
    std::vector<std::int64_t> shape_;
    std::vector<std::int64_t> strides_;
    std::vector<std::int64_t> position_;
    std::int64_t offset_ = 0;
};

/// The address of the element that lies `offset` elements from the first.
inline char* elementAt(const TensorView& tensor, std::int64_t offset) {
    return static_cast<char*>(tensor.data) + offset * sizeOf(tensor.type);
}

} // namespace tileroll
