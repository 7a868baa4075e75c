#pragma once

#include "tensor.hpp"

namespace tileroll::python {

/// Where a plan's tensors were when it was made. PyTorch and NumPy can move or free the memory of a tensor that is
/// alive; for other libraries, DLPack promises that they do not.
class Whereabouts {
public:
    /// The tensors have been read, and must outlive this.
    explicit Whereabouts(const nb::list& tensors);

    /// Runs no Python code.
    bool areUnchanged() const;

private:
    /// Gives `visit` a few numbers for each tensor, until it returns false.
    bool describe(auto visit) const;

    const TorchApi* torch_ = nullptr;
    std::vector<void*> torchHandles_;
    std::vector<nb::handle> arrays_;
    std::vector<std::int64_t> facts_;
};

} // namespace tileroll::python
