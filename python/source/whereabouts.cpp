#include "whereabouts.hpp"

#include <numeric>

namespace tileroll::python {
namespace {

/// The start of NumPy's PyArrayObject, which is part of its ABI.
struct NumPyArray {
    PyObject head;
    char* data;
    int rank;
    const std::intptr_t* shape;
};

} // namespace

bool Whereabouts::describe(auto visit) const {
    for (void* const tensor : torchHandles_) {
        std::int64_t bytes = -1, rank = 0, *shape = nullptr, *strides = nullptr;
        std::int32_t type = 0;
        void* data = nullptr;
        // The size comes first, since PyTorch logs an error when asked for the data of a storage that was freed.
        torch_->storageBytes(tensor, &bytes);
        if (!visit(bytes))
            return false;
        const bool isKnown = (torch_->data(tensor, &data) | torch_->type(tensor, &type) | torch_->rank(tensor, &rank) |
                              torch_->shape(tensor, &shape) | torch_->strides(tensor, &strides)) == 0;
        if (!visit(reinterpret_cast<std::intptr_t>(data)) || !visit(isKnown ? rank << 32 | type : -1))
            return false;
        for (std::int64_t axis = 0; isKnown && axis < rank; ++axis)
            if (!visit(shape[axis]) || !visit(strides[axis]))
                return false;
    }
    for (const nb::handle object : arrays_) {
        const auto& array = *reinterpret_cast<const NumPyArray*>(object.ptr());
        if (!visit(reinterpret_cast<std::intptr_t>(array.data)) ||
            !visit(std::reduce(array.shape, array.shape + array.rank, std::intptr_t{1}, std::multiplies())))
            return false;
    }
    return true;
}

Whereabouts::Whereabouts(const nb::list& tensors) {
    for (const nb::handle tensor : tensors) {
        const TensorClass& tensorClass = *classOf(tensor);
        if (tensorClass.torch) {
            torch_ = &*tensorClass.torch;
            torchHandles_.push_back(torch_->handleOf(tensor));
        } else if (tensorClass.isNumPy) {
            arrays_.push_back(tensor);
        }
    }
    describe([&](std::int64_t fact) { return facts_.push_back(fact), true; });
}

bool Whereabouts::areUnchanged() const {
    return describe([fact = facts_.data()](std::int64_t now) mutable { return now == *fact++; });
}

} // namespace tileroll::python
