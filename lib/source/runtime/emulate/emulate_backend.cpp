#include "runtime/emulate/checked_memory.hpp"
#include "runtime/emulate/emulator.hpp"
#include "runtime/host_compiler.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>

namespace tileroll {
namespace {

/// Few, and prime, so that small inputs already make a workgroup take several tiles, and unevenly.
constexpr std::int64_t emulatedResidents = 5;

class EmulatedEntry : public Entry {
public:
    EmulatedEntry(HostLibrary library, Machine machine, const std::string& name)
        : library_(std::move(library)), machine_(std::move(machine)),
          kernel_{name, reinterpret_cast<void (*)(const void*)>(library_.symbol("tileroll_run_" + name))} {}

    std::int64_t residentWorkgroups(int) const override { return emulatedResidents; }
    void launch(const Dispatch& dispatch) const override { emulate(kernel_, machine_, dispatch); }

private:
    HostLibrary library_;
    Machine machine_;
    EmulatedKernel kernel_;
};

class EmulatedModule : public Module {
public:
    EmulatedModule(const Binary& binary, Machine machine) : library_(binary), machine_(std::move(machine)) {}

    std::shared_ptr<Entry> entry(const std::string& name) const override {
        std::call_once(connected_, [this] {
            reinterpret_cast<void (*)(const Emulator*)>(library_.symbol("tileroll_connect"))(&emulatorCalls());
        });
        return std::make_shared<EmulatedEntry>(library_, machine_, name);
    }

private:
    HostLibrary library_;
    Machine machine_;
    /// A source without kernels has nothing to connect.
    mutable std::once_flag connected_;
};

class EmulateBackend : public HostBackend {
public:
    using HostBackend::HostBackend;

    // On the small inputs that are emulated, optimising costs more than it saves. A violation is an exception, which
    // passes through the kernel's frames.
    Binary compile(const std::string& source, const CompileControl& control) const override {
        return compileForHost(source, {"-O0", "-fexceptions"}, {.stop = control.stop});
    }
    std::shared_ptr<Module> load(const Binary& binary) const override {
        return std::make_shared<EmulatedModule>(binary, machineFor(target()));
    }
    bool checksBounds() const override { return true; }

    std::shared_ptr<void> allocate(std::size_t bytes) const override {
        std::shared_ptr<void> memory = HostBackend::allocate(bytes);
        std::fill_n(static_cast<std::byte*>(memory.get()), bytes, poison);
        return memory;
    }

    std::vector<std::pair<std::string, std::string>> describe() const override {
        return {{"compiler", foundOrWhyNot(hostCompilerPath)},
                {"emulates", fmt::format("{}, in waves of {}", target().architecture, machineFor(target()).waveSize)}};
    }
};

} // namespace

std::shared_ptr<Backend> makeEmulateBackend(const Target& target) {
    return std::make_shared<EmulateBackend>(target);
}

} // namespace tileroll
