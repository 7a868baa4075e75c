// Reading any library's tensor through DLPack. This runs for every tensor of every call.
#pragma once

#include "torch_api.hpp"

#include <tileroll/arguments.hpp>

#include <nanobind/nanobind.h>

#include <optional>
#include <span>

namespace tileroll::python {

namespace nb = nanobind;

namespace dlpack {
struct ExchangeApi;
}

/// The module `tileroll._libraries`, which knows what DLPack does not say.
nb::handle libraries();

/// A Python type whose instances are tensors.
struct TensorClass {
    nb::object type;
    /// A `tileroll._libraries.Library`.
    nb::object library;
    const dlpack::ExchangeApi* exchange = nullptr;
    bool isNumPy = false;

    // Only for PyTorch's.
    std::optional<TorchApi> torch{};
    /// Its `is_neg`.
    nb::object isNegated{};
    /// A subclass that handles operators itself, as fake and distributed tensors do, may have no memory at all.
    bool interceptsOperators = false;

    bool isTorch() const { return torch.has_value(); }
};

/// A TensorView that borrows its shape and strides, until Python code next runs.
struct Tensor {
    const TensorClass* tensorClass = nullptr;
    void* data = nullptr;
    DataType type = DataType::F32;
    Device device{};
    bool readOnly = false;
    std::span<const std::int64_t> shape{}, strides{};
};

/// Null unless it is a tensor.
const TensorClass* classOf(nb::handle object);

inline bool isTensor(nb::handle object) {
    return classOf(object) != nullptr;
}

/// Adds to `capsules` whatever must live as long as the memory is used. Throws Error, with a message that continues
/// the argument's name.
Tensor readTensor(nb::handle object, nb::list& capsules);

} // namespace tileroll::python
