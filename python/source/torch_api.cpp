#include "torch_api.hpp"

#include <tileroll/error.hpp>

#include <algorithm>
#include <dlfcn.h>
#include <span>

namespace tileroll::python {

TorchApi::TorchApi(const char* library, nanobind::handle tensor) {
    constexpr const char* unsupported = "this PyTorch lacks the C interface of versions 2.5 and later";
    void* const loaded = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
    const auto bind = [&]<class Result>(Question<Result>& question, const char* name) {
        question = reinterpret_cast<Question<Result>>(dlsym(loaded, name));
        if (!question)
            throw EnvironmentError(unsupported);
    };
    bind(storageBytes, "aoti_torch_get_storage_size");
    bind(storageOffset, "aoti_torch_get_storage_offset");
    bind(rank, "aoti_torch_get_dim");
    bind(data, "aoti_torch_get_data_ptr");
    bind(type, "aoti_torch_get_dtype");
    bind(shape, "aoti_torch_get_sizes");
    bind(strides, "aoti_torch_get_strides");
    // torch::autograd::impl::bump_version(const at::Tensor&)
    bumpVersion =
        reinterpret_cast<void (*)(void*)>(dlsym(loaded, "_ZN5torch8autograd4impl12bump_versionERKN2at6TensorE"));

    // An `at::Tensor` is one pointer, which `_cdata` gives. Its place in the object differs between versions.
    const std::span words(reinterpret_cast<void* const*>(tensor.ptr()),
                          static_cast<std::size_t>(Py_TYPE(tensor.ptr())->tp_basicsize) / sizeof(void*));
    const auto found = std::ranges::find(words, PyLong_AsVoidPtr(nanobind::object(tensor.attr("_cdata")).ptr()));
    if (found == words.end())
        throw EnvironmentError(unsupported);
    handleOffset_ = static_cast<std::size_t>(found - words.begin()) * sizeof(void*);
}

} // namespace tileroll::python
