// What DLPack does not say about a PyTorch tensor, asked through PyTorch's stable C interface. A question takes a few
// nanoseconds, where a Python method would take fifty. Only ask about a tensor that has a storage.
#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>

namespace tileroll::python {

class TorchApi {
public:
    /// `library` is the file of `torch._C`, and `tensor` any tensor.
    TorchApi(const char* library, nanobind::handle tensor);

    /// What the functions take: the `at::Tensor` inside the Python object.
    void* handleOf(nanobind::handle tensor) const { return reinterpret_cast<char*>(tensor.ptr()) + handleOffset_; }

    /// Returns 0 on success.
    template <class Result>
    using Question = std::int32_t (*)(void* handle, Result* result);

    Question<std::int64_t> storageBytes, storageOffset, rank;
    Question<void*> data;
    Question<std::int32_t> type;
    Question<std::int64_t*> shape, strides;
    /// Tells autograd of a write to a tensor that is not an inference tensor. It is no part of the stable interface, so
    /// it may be null.
    void (*bumpVersion)(void* handle);

private:
    std::size_t handleOffset_;
};

} // namespace tileroll::python
