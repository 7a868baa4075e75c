// One call's Python arguments, read into two flat lists, so that finding an earlier plan is two comparisons: the
// `geometry` has all that a plan depends on but the tensors' `addresses`. Only a new geometry becomes `Arguments`.
#pragma once

#include "binding/signature.hpp"
#include "tensor.hpp"

namespace tileroll::python {

/// The names that a program accepts.
struct Interface {
    explicit Interface(const ir::Program& program);

    Signature signature;
    /// The number of each buffer and symbol.
    nb::dict buffers, symbols;
};

/// A scalar that can change between launches.
struct Setting {
    const Signature::Symbol* symbol;
    Scalar value;
};

/// Throws Error unless `value` suits the symbol. A list has a value per item.
std::vector<Scalar> readScalars(const Signature::Symbol& symbol, nb::handle value);

nb::object toPython(Scalar value);

class Call {
public:
    /// `inputs` has tensors, scalars and sizes by name, and `out` has storage for outputs.
    Call(const Interface& interface, const nb::dict& inputs, const nb::dict& out);

    /// Without the tensors' addresses.
    Arguments arguments() const;
    /// Takes the tensors that were allocated for an output, and describes them in `views`.
    void addOutput(std::size_t buffer, const nb::list& tensors, std::vector<TensorView>& views);
    /// Gives `arguments`, which has this geometry, these addresses and scalars.
    void update(Arguments& arguments) const;
    /// A tensor or a list of them for each output.
    nb::list results() const;
    /// The tensors of every buffer, or of those that have a role.
    nb::list tensors(std::optional<Buffer::Role> role = {}) const;
    /// How many tensors each buffer has.
    std::vector<std::size_t> counts() const;
    /// The scalars and sizes by name, as Python's own numbers.
    nb::dict scalars() const;

    std::vector<std::int64_t> geometry;
    std::vector<void*> addresses;
    std::vector<Setting> settings;
    /// PyTorch's, if any tensor is; otherwise the first tensor's. Unset without tensors.
    const TensorClass* tensorClass = nullptr;
    std::optional<Device> device;
    /// The caller's PyTorch tensors that the kernel writes.
    nb::list written;
    /// The caller's tensors that are on a GPU and not PyTorch's.
    nb::list foreignOnGpu;
    nb::list capsules;

private:
    std::vector<nb::object> sortByName(const nb::dict& inputs, const nb::dict& out);
    void readBuffer(std::size_t buffer);
    void record(const Tensor& tensor);
    void readSymbol(const Signature::Symbol& symbol, nb::handle value);
    void checkListsOfOne(const Arguments& arguments) const;

    const Interface& interface_;
    const ir::Program& program_;
    /// By buffer: a tensor, a list of our own, or nothing yet.
    std::vector<nb::object> tensors_;
    /// The buffers in the order of `addresses`.
    std::vector<std::size_t> order_;
    std::map<std::string, std::vector<Scalar>> planScalars_;
    std::vector<const std::string*> listsOfOne_;
};

} // namespace tileroll::python
