#include "support/tensors.hpp"

#include "reference/numbers.hpp"
#include "support/check.hpp"
#include "workload/sample.hpp"

namespace tileroll::test {
namespace {

template <class Number>
std::vector<Number> elementsOf(const TensorView& tensor, Number (*load)(DataType, const void*)) {
    std::vector<Number> values(elementCount(tensor));
    Odometer at(tensor);
    for (Number& value : values) {
        value = load(tensor.type, elementAt(tensor, at.offset()));
        at.advance();
    }
    return values;
}

} // namespace

Tensor tensorOf(DataType type, Shape shape, const Values& values) {
    Tensor tensor = Tensor::allocate(type, std::move(shape));
    check(elementCount(tensor) == std::ssize(values), "a test gives a value for each element");
    for (std::int64_t i = 0; const double value : values)
        reference::storeReal(type, elementAt(tensor, i++), value);
    return tensor;
}

Tensor randomTensor(DataType type, Shape shape, std::uint64_t seed) {
    Tensor tensor = Tensor::allocate(type, std::move(shape));
    fillRandomly(tensor, seed);
    return tensor;
}

Tensor viewOf(Tensor tensor, Shape shape, Shape strides, std::int64_t offset) {
    tensor.data = elementAt(tensor, offset);
    tensor.shape = std::move(shape);
    tensor.strides = std::move(strides);
    return tensor;
}

Values valuesOf(const TensorView& tensor) {
    return elementsOf(tensor, reference::loadReal);
}

Integers integersOf(const TensorView& tensor) {
    return elementsOf(tensor, reference::loadInteger);
}

} // namespace tileroll::test
