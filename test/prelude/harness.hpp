// Runs hand-written kernels over the prelude, on every target that this machine has.
#pragma once

#include "codegen/prelude.hpp"
#include "runtime/backend.hpp"
#include "support/partial.hpp"

#include <tileroll/error.hpp>

#include <catch2/catch.hpp>
#include <fmt/format.h>

#include <array>

namespace tileroll::testing {

using Bytes = std::vector<std::byte>;

/// One source of many kernels. Each body sees `item` and `items`, its place among all work-items and their number, and
/// the addresses `buffer[0]` to `buffer[3]`.
class Kernels {
public:
    static constexpr int workgroupSize = 128;

    explicit Kernels(const Target& target) : backend_(backendFor(target)), machine_(machineFor(backend_->target())) {}

    const Machine& machine() const { return machine_; }

    void add(std::string_view name, std::string_view body) {
        constexpr std::string_view onCpu = R"(extern "C" void {0}(const Arguments* arguments, i64 item, i64 items) {{
    const i64* buffer = arguments->buffer;
    {2}
}}
)";
        constexpr std::string_view onGpu = R"(KERNEL({1}) {0}(PARAMETER(Arguments) arguments) {{
    const i64 item = workgroup() * {1} + workitem(), items = workgroups() * {1}, *buffer = arguments.buffer;
    {2}
}}
EXPORT_KERNEL({0}, Arguments)
)";
        text_ += fmt::format(fmt::runtime(machine_.hasWorkitems ? onGpu : onCpu), name, workgroupSize, body);
    }

    Binary compile() const { return backend_->compile(withPrelude(backend_->target(), machine_, text_)); }

    /// Returns what the first buffer, the only writable one, then holds.
    Bytes run(const std::string& name, const std::vector<Bytes>& buffers, int workgroups = 1) {
        if (!module_)
            module_ = backend_->load(compile());
        std::vector<std::shared_ptr<void>> memory;
        std::vector<ByteRange> ranges;
        std::array<void*, 4> arguments{};
        for (std::size_t i = 0; i < buffers.size(); ++i) {
            arguments.at(i) = memory.emplace_back(backend_->allocate(buffers[i].size())).get();
            backend_->upload(arguments[i], buffers[i].data(), buffers[i].size());
            ranges.push_back({static_cast<const std::byte*>(arguments[i]), buffers[i].size(), i == 0});
        }
        module_->entry(name)->launch({.workgroups = workgroups,
                                      .workgroupSize = workgroupSize,
                                      .arguments = std::as_bytes(std::span(arguments)),
                                      .ranges = ranges});
        Bytes result(buffers[0].size());
        backend_->download(result.data(), arguments[0], result.size());
        return result;
    }

private:
    std::shared_ptr<Backend> backend_;
    Machine machine_;
    std::string text_ = "struct Arguments { i64 buffer[4]; };\n";
    std::shared_ptr<Module> module_;
};

/// Calls `work` with the GPU, if there is one.
template <class Work>
void onRealGpu(Work work) {
    if (const Target best = Target::named("auto"); best.kind != Target::Kind::Cpu)
        work(best);
    else
        test::skip("there is no GPU");
}

/// Calls `test` with a target for each vendor's compiler and each family of instructions, where it is installed.
template <class Test>
void forEachGpuCompiler(Test test) {
    for (const auto& [vendor, architecture] : {std::pair{"amd", "gfx90a"}, {"amd", "gfx942"}, {"nvidia", "sm_90"}}) {
        INFO(architecture);
        try {
            test(Target::named(vendor, architecture));
        } catch (const EnvironmentError& error) {
            tileroll::test::skip(error.what());
        }
    }
}

template <class T>
Bytes bytesOf(const std::vector<T>& values) {
    const auto bytes = std::as_bytes(std::span(values));
    return {bytes.begin(), bytes.end()};
}

} // namespace tileroll::testing
