#pragma once

#include "io/tensor.hpp"

namespace tileroll::test {

using Shape = std::vector<std::int64_t>;
using Values = std::vector<double>;
using Integers = std::vector<std::int64_t>;

/// The values are in row-major order, and are cast to the type.
Tensor tensorOf(DataType type, Shape shape, const Values& values);
Tensor randomTensor(DataType type, Shape shape, std::uint64_t seed = 0);
/// Other strides over the same memory, starting `offset` elements in.
Tensor viewOf(Tensor tensor, Shape shape, Shape strides, std::int64_t offset = 0);
/// In row-major order, whatever the strides.
Values valuesOf(const TensorView& tensor);
Integers integersOf(const TensorView& tensor);

} // namespace tileroll::test
