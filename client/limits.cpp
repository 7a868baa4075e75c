#include "limits.hpp"

#include "io/tensor.hpp"
#include "reference/reference.hpp"
#include "runtime/host_compiler.hpp"

#include <algorithm>

namespace tileroll::client {
namespace {

constexpr std::pair<std::string_view, std::string_view> sources[] = {
#include "limit_kernels.inc"
};

struct KernelArguments {
    void* to;
    const void* from;
    std::int64_t amount;
};

std::shared_ptr<void> touchedMemory(std::int64_t bytes, const Backend& backend) {
    std::shared_ptr<void> memory = backend.allocate(bytes);
    backend.zero(memory.get(), bytes);
    return memory;
}

Limit onCpu(std::string name, const std::string& entryName, const Backend& backend, std::int64_t threads,
            const std::shared_ptr<void>& to, const std::shared_ptr<void>& from, std::int64_t amount) {
    const auto entry =
        backend.load(compileForHost(std::string(sources[0].second), {"-ffp-contract=fast"}))->entry(entryName);
    const std::int64_t available = entry->residentWorkgroups(1);
    const std::int64_t workgroups = threads > 0 ? std::min(threads, available) : available;
    return {std::move(name), [=] {
                const KernelArguments arguments{to.get(), from.get(), amount};
                entry->launch({.workgroups = workgroups,
                               .arguments = std::as_bytes(std::span(&arguments, 1)),
                               .work = 2 * amount});
            }};
}

std::int64_t bytesOf(const Buffer& buffer, const Arguments& arguments) {
    std::int64_t bytes = 0;
    for (const TensorView& tensor : arguments.tensors.at(buffer.name))
        bytes += byteCount(tensor);
    return bytes;
}

} // namespace

Demand demandOf(const ir::Program& program, const Arguments& arguments) {
    Demand demand{.operations = 2 * reference::countMultiplyAdds(program, arguments)};
    std::vector<bool> isUsed(program.values.size());
    for (const ir::Output& output : program.outputs) {
        isUsed[static_cast<std::size_t>(output.value)] = true;
        demand.bytes += bytesOf(program.buffers[output.buffer], arguments);
    }
    for (std::size_t id = program.values.size(); id-- > 0;) {
        if (!isUsed[id])
            continue;
        for (const ir::ValueId operand : program.values[id].operands)
            isUsed[static_cast<std::size_t>(operand)] = true;
        if (const auto* input = std::get_if<ir::Input>(&program.values[id].operation))
            demand.bytes += bytesOf(program.buffers[input->buffer], arguments);
    }
    return demand;
}

std::vector<Limit> copiesOf(std::int64_t bytes, const Backend& backend, std::int64_t threads) {
    const std::int64_t half = std::max<std::int64_t>(bytes / 2, 1);
    if (backend.target().kind == Target::Kind::Cpu)
        requireMemory(static_cast<double>(bytes), "the copy to compare with");
    const std::shared_ptr<void> to = touchedMemory(half, backend);
    const std::shared_ptr<void> from = touchedMemory(half, backend);
    if (backend.target().kind != Target::Kind::Cpu)
        return {{"device copy", [=, &backend] { backend.copy(to.get(), from.get(), half); }}};
    return {onCpu("copy", "plain_copy", backend, threads, to, from, half),
            onCpu("streaming copy", "streaming_copy", backend, threads, to, from, half)};
}

Limit multiplyAdds(std::int64_t operations, const Backend& backend, std::int64_t threads) {
    // A vector for each of more threads than a machine has.
    constexpr std::int64_t bytes = 1 << 20;
    return onCpu("f32 multiply-adds", "multiply_add", backend, threads, touchedMemory(bytes, backend),
                 touchedMemory(bytes, backend), operations);
}

} // namespace tileroll::client
