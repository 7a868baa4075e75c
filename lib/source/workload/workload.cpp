#include "workload/workload.hpp"

#include "program/program.hpp"
#include "support/target_kinds.hpp"

#include <cstring>

namespace tileroll {
namespace {

constexpr std::size_t deviceAlignment = 256;

/// NaN for most floats, and an unlikely value for the other types.
void poison(const TensorView& tensor) {
    std::memset(tensor.data, isFloat(tensor.type) ? 0xFF : 0xA5, byteCount(tensor));
}

/// The memory between a tensor's lowest and highest elements.
struct Footprint {
    /// From the tensor's address; negative with negative strides.
    std::int64_t start = 0;
    std::int64_t bytes = 0;

    explicit Footprint(const TensorView& tensor) {
        if (elementCount(tensor) == 0)
            return;
        const std::vector<std::int64_t> strides = stridesOf(tensor);
        bytes = sizeOf(tensor.type);
        for (std::size_t axis = 0; axis < strides.size(); ++axis) {
            const std::int64_t reach = (tensor.shape[axis] - 1) * strides[axis] * sizeOf(tensor.type);
            start += std::min<std::int64_t>(reach, 0);
            bytes += std::abs(reach);
        }
    }

    char* of(const TensorView& tensor) const { return static_cast<char*>(tensor.data) + start; }
    std::size_t aligned() const { return (bytes + deviceAlignment - 1) / deviceAlignment * deviceAlignment; }
};

Arguments labelled(Arguments arguments, Device device) {
    for (auto& [name, tensors] : arguments.tensors)
        for (TensorView& tensor : tensors)
            tensor.device = device;
    return arguments;
}

} // namespace

std::vector<std::string> addOutputs(HostArguments& arguments,
                                    const std::map<std::string, std::vector<TensorView>>& outputs) {
    std::vector<std::string> added;
    for (const auto& [name, views] : outputs) {
        if (!arguments.tensors.try_emplace(name).second)
            continue;
        added.push_back(name);
        for (const TensorView& view : views) {
            Tensor tensor = Tensor::allocate(view.type, view.shape);
            tensor.strides = view.strides;
            arguments.add(name, tensor);
        }
    }
    return added;
}

Workload::Workload(const Kernel& kernel, HostArguments inputs)
    : program_(kernel.program()), backend_(backendFor(kernel.target())), host_(std::move(inputs)) {
    const Device device = deviceOf(kernel.target());
    const bool isGpu = device.kind != Device::Kind::Host;
    // Allocating takes no pages, so outputs beyond the machine's memory are refused before any is touched.
    const std::vector<std::string> added =
        addOutputs(host_, isGpu ? kernel.outputsFor(labelled(host_, device)) : kernel.outputsFor(host_));
    for (const std::string& name : added)
        for (const TensorView& output : host_.tensors[name])
            poison(output);
    if (isGpu)
        copyToDevice(device);
}

void Workload::copyToDevice(Device device) {
    device_ = labelled(host_, device);
    std::size_t bytes = 0;
    for (const auto& [name, tensors] : host_.tensors)
        for (const TensorView& tensor : tensors)
            bytes += Footprint(tensor).aligned();
    memory_ = backend_->allocate(bytes);
    char* next = static_cast<char*>(memory_.get());
    for (auto& [name, tensors] : device_.tensors) {
        for (TensorView& tensor : tensors) {
            const Footprint footprint(tensor);
            if (footprint.bytes > 0)
                backend_->upload(next, footprint.of(tensor), footprint.bytes);
            tensor.data = next - footprint.start;
            next += footprint.aligned();
        }
    }
}

const HostArguments& Workload::fetch() {
    if (!memory_)
        return host_;
    backend_->synchronize();
    for (const ir::Output& output : program_.ir().outputs) {
        const std::string& name = program_.ir().buffers[output.buffer].name;
        for (std::size_t item = 0; const TensorView& tensor : host_.tensors.at(name)) {
            const Footprint footprint(tensor);
            const TensorView& onDevice = device_.tensors.at(name)[item++];
            if (footprint.bytes > 0)
                backend_->download(footprint.of(tensor), footprint.of(onDevice), footprint.bytes);
        }
    }
    return host_;
}

HostArguments snapshotOf(const ir::Program& program, HostArguments inputs) {
    for (const Buffer& buffer : program.buffers) {
        if (buffer.role != Buffer::Role::InPlace || !inputs.tensors.contains(buffer.name))
            continue;
        for (TensorView& tensor : inputs.tensors[buffer.name]) {
            const Tensor copy = Tensor::copyOf(tensor);
            tensor = static_cast<const TensorView&>(copy);
            inputs.storage.push_back(copy.storage);
        }
    }
    return inputs;
}

} // namespace tileroll
