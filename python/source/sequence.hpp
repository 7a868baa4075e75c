// Kernels that are launched one after another without returning to Python.
//
// Every size, stride, offset and scalar is an index into one list of numbers, so a sequence serves all shapes. Every
// tensor lies in a base: one of the call's tensors, or after those a slot of memory for temporaries. A step is planned
// again only when one of its own addresses or numbers changes.
#pragma once

#include "tensor.hpp"

#include <tileroll/kernel.hpp>

#include <mutex>

namespace tileroll::python {

class Sequence {
public:
    /// `tensors` has the layout of each of a call's tensors: (base, offset, type, shape, strides). A step is a kernel,
    /// the layouts of its tensors by name, the numbers of its scalars by name, and whether the tensors are on the host.
    /// `memory(bytes, purpose)` returns a tensor: a new one for "tables"; for "temporaries" and "scratch", one that
    /// later calls may be given too.
    Sequence(const nb::list& tensors, const nb::list& steps, nb::object memory);

    /// Compiles what a step needs for these numbers. Threads can do so side by side.
    void prepare(std::size_t step, const nb::tuple& numbers) const;
    /// Returns -1, or with nothing done the position of a tensor that does not have its layout.
    std::int64_t launch(const nb::list& tensors, const nb::tuple& numbers, std::uintptr_t stream, int threads);

private:
    using Numbers = std::vector<Scalar>;

    struct Layout {
        explicit Layout(nb::handle description);
        /// Each gives whether the view has changed.
        bool resize(TensorView& view, const Numbers& numbers) const;
        bool move(TensorView& view, const Numbers& numbers, const std::vector<char*>& bases) const;
        /// From the start of its base to its own end.
        std::size_t reach(const Numbers& numbers) const;
        bool describes(const Tensor& tensor, const Numbers& numbers) const;

        std::size_t base, offset;
        DataType type;
        std::vector<std::size_t> shape, strides;
    };

    struct Step {
        explicit Step(nb::handle description);
        bool resize(const Numbers& numbers);
        bool move(const Numbers& numbers, const std::vector<char*>& bases);

        Kernel kernel;
        Arguments arguments;
        /// In the order of `arguments`.
        std::vector<Layout> tensors;
        std::vector<std::size_t> scalars;
        std::optional<Plan> plan;
    };

    struct Memory {
        nb::object owner;
        char* data = nullptr;
        std::size_t bytes = 0;
    };

    void take(const nb::tuple& numbers);
    void reserve(Memory& memory, std::size_t bytes, const char* purpose) const;
    void run(Step& step, Memory& tables, Memory& scratch, const LaunchOptions& options) const;

    std::vector<Layout> tensors_;
    std::vector<Step> steps_;
    nb::object memory_;

    /// For all that follows. It is never waited for with the GIL held.
    std::mutex mutex_;
    nb::object givenNumbers_;
    Numbers numbers_;
    /// Where each slot starts, and then their end.
    std::vector<std::size_t> slots_;
    std::vector<Memory> tables_;
    void* stream_ = nullptr;
};

void defineSequence(nb::module_& module);

} // namespace tileroll::python
