#include "runtime/sycl/sycl_backend.hpp"

#include "support/check.hpp"

#include <tileroll/error.hpp>
#include <tileroll/unstable/machine.hpp>

#include <fmt/format.h>

#include <unistd.h>

#include <chrono>
#include <mutex>

namespace tileroll {
namespace {

template <class Work>
auto attempt(std::string_view action, const Work& work) try {
    return work();
} catch (const Error&) {
    throw;
} catch (const std::invalid_argument& error) {
    throw Error(error.what());
} catch (const std::exception& error) {
    throw EnvironmentError(fmt::format("SYCL cannot {}: {}", action, error.what()));
}

class SyclEntry : public Entry {
public:
    SyclEntry(SyclKernel* kernel, const SyclProperties& device, int waveSize)
        : kernel_(kernel), largestWorkgroup_(kernel_->largestWorkgroup()), device_(device), waveSize_(waveSize) {
        // Its shuffles would silently give wrong results.
        if (kernel_->subGroupSize() != waveSize)
            throw EnvironmentError(fmt::format("the SYCL compiler did not give the kernel sub-groups of {}", waveSize));
    }

    // SYCL has no query for occupancy. A compute unit of Intel's GPUs holds 7 to 10 sub-groups, and a CPU's is a
    // thread.
    std::int64_t residentWorkgroups(int workgroupSize) const override {
        constexpr int wavesPerUnit = 8;
        return device_.isGpu ? std::max(device_.computeUnits * wavesPerUnit * waveSize_ / workgroupSize, 1)
                             : device_.computeUnits;
    }

    void launch(const Dispatch& dispatch) const override {
        if (dispatch.workgroupSize > largestWorkgroup_)
            throw EnvironmentError(fmt::format("{} allows this kernel {} work-items in a workgroup, not {}: set the "
                                               "schedule's workgroup_size",
                                               device_.name, largestWorkgroup_, dispatch.workgroupSize));
        // The kernel takes whole words, and at least one.
        std::array<std::int64_t, 128> words{};
        check(dispatch.arguments.size() <= sizeof words, "a SYCL kernel's arguments fit in 1 KB");
        std::ranges::copy(dispatch.arguments, reinterpret_cast<std::byte*>(words.data()));
        const std::size_t bytes = std::max<std::size_t>((dispatch.arguments.size() + 7) / 8, 1) * 8;
        attempt("launch a kernel", [&] {
            kernel_->launch(dispatch.workgroups, dispatch.workgroupSize, words.data(), bytes, dispatch.stream);
        });
    }

private:
    std::unique_ptr<SyclKernel> kernel_;
    int largestWorkgroup_;
    SyclProperties device_;
    int waveSize_;
};

class SyclModule : public Module {
public:
    SyclModule(SyclDevice& device, const Binary& binary, int waveSize)
        : device_(device.properties()), waveSize_(waveSize), binary_(binary.bytes), owner_(device) {}

    // A source without kernels is no module that a driver would build.
    std::shared_ptr<Entry> entry(const std::string& name) const override {
        return attempt("build a kernel", [&] {
            std::call_once(built_, [&] { program_.reset(owner_.build(binary_.data(), binary_.size())); });
            return std::make_shared<SyclEntry>(program_->kernel(spirvNameOf(name).c_str()), device_, waveSize_);
        });
    }

private:
    SyclProperties device_;
    int waveSize_;
    std::string binary_;
    SyclDevice& owner_;
    mutable std::once_flag built_;
    mutable std::unique_ptr<SyclProgram> program_;
};

class SyclBackend : public Backend {
public:
    SyclBackend(Target target, std::function<SyclDevice&()> device)
        : target_(std::move(target)), device_(std::move(device)) {
        if (!target_.architecture.empty())
            return;
        // Every one of Intel's GPUs has 16, which leaves a work-item twice the registers that 32 does.
        for (const unsigned width : {8U, 32U, 16U})
            if ((properties().subGroupSizes & width) != 0)
                target_.architecture = fmt::format("sg{}", width);
        if (target_.architecture.empty())
            throw EnvironmentError(fmt::format("{} has no sub-groups of 8, 16 or 32", properties().name));
    }

    const Target& target() const override { return target_; }

    Binary compile(const std::string& source, const CompileControl& control) const override {
        return compileToSpirv(source, control.stop);
    }

    std::shared_ptr<Module> load(const Binary& binary) const override {
        const SyclProperties& device = properties();
        const Machine machine = machineFor(target_);
        if ((device.subGroupSizes & unsigned(machine.waveSize)) == 0)
            throw EnvironmentError(fmt::format("{} has no sub-groups of {}", device.name, machine.waveSize));
        if (device.localBytes < std::size_t(machine.sharedBytes))
            throw EnvironmentError(fmt::format("{} has only {} bytes of local memory", device.name, device.localBytes));
        if (!device.hasF64 && computesInF64(binary.bytes))
            throw EnvironmentError(fmt::format("this kernel computes in f64, which {} lacks: use f32", device.name));
        return std::make_shared<SyclModule>(device_(), binary, machine.waveSize);
    }

    bool reachesHostMemory() const override { return properties().reachesHostMemory; }

    std::vector<std::pair<std::string, std::string>> describe() const override {
        const auto describeDevice = [&] {
            const SyclProperties& found = properties();
            std::vector<unsigned> widths;
            for (unsigned width = 1; width <= found.subGroupSizes; width *= 2)
                if ((found.subGroupSizes & width) != 0)
                    widths.push_back(width);
            return fmt::format("{} ({} compute units, sub-groups of {}, {} KiB of local memory, {} f64)", found.name,
                               found.computeUnits, fmt::join(widths, " "), found.localBytes >> 10,
                               found.hasF64 ? "with" : "no");
        };
        return {{"compiler", foundOrWhyNot(syclCompilerPath)}, {"device", foundOrWhyNot(describeDevice)}};
    }

    std::shared_ptr<void> allocate(std::size_t bytes) const override {
        SyclDevice& device = device_();
        void* const memory = attempt("allocate", [&] { return device.allocate(std::max<std::size_t>(bytes, 1)); });
        if (memory == nullptr)
            throw EnvironmentError(fmt::format("SYCL cannot allocate {} bytes on {}", bytes, properties().name));
        return {memory, [&device, owner = getpid()](void* pointer) {
                    try {
                        if (getpid() == owner)
                            device.release(pointer);
                    } catch (const std::exception&) { // NOLINT(bugprone-empty-catch): on a failed device a leak is safe
                    }
                }};
    }

    void upload(void* device, const void* host, std::size_t bytes, void* stream) const override {
        copy(device, host, bytes, stream);
        synchronize(stream);
    }

    void download(void* host, const void* device, std::size_t bytes, void* stream) const override {
        upload(host, device, bytes, stream);
    }

    void copy(void* to, const void* from, std::size_t bytes, void* stream) const override {
        if (bytes != 0)
            attempt("copy", [&] { device_().copy(to, from, bytes, stream); });
    }

    void zero(void* memory, std::size_t bytes, void* stream) const override {
        if (bytes != 0)
            attempt("clear memory", [&] { device_().zero(memory, bytes, stream); });
    }

    void synchronize(void* stream) const override {
        attempt("finish the device's work", [&] { device_().wait(stream); });
    }

    // Events have times only on a queue that was made for profiling, which a caller's need not be.
    double time(const std::function<void()>& enqueue, void* stream) const override {
        synchronize(stream);
        const auto start = std::chrono::steady_clock::now();
        enqueue();
        synchronize(stream);
        return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    }

    MemoryInfo memory() const override { return {properties().globalBytes, properties().globalBytes}; }

private:
    const SyclProperties& properties() const {
        const std::lock_guard lock(mutex_);
        if (!properties_)
            properties_ = attempt("query the device", [&] { return device_().properties(); });
        return *properties_;
    }

    Target target_;
    std::function<SyclDevice&()> device_;
    mutable std::mutex mutex_;
    mutable std::optional<SyclProperties> properties_;
};

} // namespace

std::shared_ptr<Backend> makeSyclBackend(const Target& target, std::function<SyclDevice&()> device) {
    return std::make_shared<SyclBackend>(target, std::move(device));
}

std::shared_ptr<Backend> makeSyclBackend(const Target& target) {
    return makeSyclBackend(target, [index = target.device]() -> SyclDevice& { return syclDevice(index); });
}

} // namespace tileroll
