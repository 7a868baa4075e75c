// A kernel's arguments, made ready from inputs in host memory: for the client and the tests.
//
//     Workload workload(kernel, inputs);
//     kernel.plan(workload.arguments()).launch();
//     const HostArguments& results = workload.fetch();
#pragma once

#include "io/tensor.hpp"
#include "runtime/backend.hpp"

#include <tileroll/kernel.hpp>

namespace tileroll {

class Workload {
public:
    /// Adds the outputs that `inputs` lacks, filled with values that show if they are left unwritten, and for a GPU
    /// copies everything there. In-place outputs end up in the inputs' own memory.
    Workload(const Kernel& kernel, HostArguments inputs);

    /// On the kernel's device.
    const Arguments& arguments() const { return memory_ ? device_ : host_; }
    const Backend& backend() const { return *backend_; }
    /// Waits for the launches, and gives the inputs and outputs in host memory.
    const HostArguments& fetch();

private:
    void copyToDevice(Device device);

    Program program_;
    std::shared_ptr<Backend> backend_;
    HostArguments host_;
    Arguments device_;
    std::shared_ptr<void> memory_;
};

/// Allocates those of the outputs that `arguments` lacks, without touching them, and gives their names.
std::vector<std::string> addOutputs(HostArguments& arguments,
                                    const std::map<std::string, std::vector<TensorView>>& outputs);

/// The same inputs, with copies of those that the program overwrites.
HostArguments snapshotOf(const ir::Program& program, HostArguments inputs);

} // namespace tileroll
