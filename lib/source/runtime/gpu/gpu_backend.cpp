#include "runtime/gpu/gpu_backend.hpp"

#include "support/check.hpp"

#include <tileroll/unstable/machine.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <mutex>
#include <unistd.h>

namespace tileroll {
namespace {

using DevicePointer = std::shared_ptr<const GpuDevice>;

/// For a destructor. False if the device has failed, the process is ending, a capture forbids waiting, or this is a
/// forked child, which must not touch its parent's GPU. A leak is then safe.
bool tryToRelease(const GpuDevice& device, pid_t owner, const std::function<void()>& release) try {
    if (getpid() != owner)
        return false;
    const GpuDevice::Scope scope(device);
    release();
    return true;
} catch (const EnvironmentError&) {
    return false;
}

/// Owns memory or a module. Launches in flight may use it, on any stream, so its release waits for the device.
std::shared_ptr<void> ownedOn(const DevicePointer& device, void* handle, int (*release)(void*)) {
    return {handle, [device, release, owner = getpid()](void* handle) {
                tryToRelease(*device, owner, [&] {
                    device->require(device->call().waitForDevice(), "finish the GPU's work");
                    device->require(release(handle), "release a resource");
                });
            }};
}

/// The device must be current.
bool isCapturing(const GpuDevice& device, void* stream) {
    int status = 0;
    device.require(device.call().isCapturing(stream, &status), "query a stream");
    return status != 0;
}

/// A Radeon's workgroup processor has at least 128 KiB of shared memory and four SIMDs, each with 16 waves of 32 and
/// 1,024 registers that it hands out 16 at a time.
int fitInWorkgroupProcessor(const Resources& used, int workgroupSize) {
    constexpr int mostWorkgroups = 32;
    const int waves = 4 * std::min(16, 1024 / 16 / std::max((used.registers + 15) / 16, 1));
    return std::min({waves / ((workgroupSize + 31) / 32), (128 << 10) / std::max(used.sharedBytes, 1), mostWorkgroups});
}

class GpuEntry : public Entry {
public:
    GpuEntry(DevicePointer device, std::shared_ptr<void> module, const std::string& name,
             std::optional<Resources> resources)
        : device_(std::move(device)), module_(std::move(module)), resources_(resources) {
        const GpuDevice::Scope scope(*device_);
        device_->require(device_->call().findFunction(&function_, module_.get(), name.c_str()), "find a kernel");
    }

    void reserveSharedBytes(int bytes) override {
        const GpuDevice::Scope scope(*device_);
        device_->allowSharedBytes(function_, bytes);
        sharedBytes_ = bytes;
    }

    std::int64_t residentWorkgroups(int workgroupSize) const override {
        Occupancy known = occupancy_;
        if (known.workgroupSize != workgroupSize) {
            const GpuDevice::Scope scope(*device_);
            known.workgroupSize = workgroupSize;
            device_->require(device_->call().occupancy(&known.workgroups, function_, workgroupSize, sharedBytes_),
                             "find a kernel's occupancy");
            if (device_->properties().pairsComputeUnits && resources_)
                known.workgroups = std::max(known.workgroups, fitInWorkgroupProcessor(*resources_, workgroupSize));
            occupancy_ = known;
        }
        return std::int64_t{std::max(known.workgroups, 1)} * device_->properties().multiprocessors;
    }

    void launch(const Dispatch& dispatch) const override {
        check(dispatch.workgroups >= 1 && dispatch.workgroups <= INT32_MAX &&
                  dispatch.workgroups * dispatch.workgroupSize <= UINT32_MAX,
              "a grid has from 1 to 2^32 - 1 work-items");
        void* arguments = const_cast<std::byte*>(dispatch.arguments.data());
        const GpuDevice::Scope scope(*device_);
        if (!device_->properties().capturesLaunches && isCapturing(*device_, dispatch.stream))
            throw EnvironmentError(fmt::format("{} cannot capture this launch in a graph: install ROCm 5.7 or later",
                                               device_->properties().library));
        device_->require(device_->call().launch(function_, static_cast<unsigned>(dispatch.workgroups), 1, 1,
                                                static_cast<unsigned>(dispatch.workgroupSize), 1, 1, sharedBytes_,
                                                dispatch.stream, &arguments, nullptr),
                         "launch a kernel");
    }

private:
    struct alignas(8) Occupancy {
        int workgroupSize;
        /// Per multiprocessor.
        int workgroups;
    };

    DevicePointer device_;
    std::shared_ptr<void> module_;
    std::optional<Resources> resources_;
    void* function_ = nullptr;
    unsigned sharedBytes_ = 0;
    mutable std::atomic<Occupancy> occupancy_{};
};

class GpuModule : public Module {
public:
    GpuModule(DevicePointer device, const Binary& binary) : device_(std::move(device)), resources_(binary.resources) {
        // HIP may read the image again when a kernel is first used.
        struct Loaded {
            std::string image;
            std::shared_ptr<void> module;
        };
        const auto loaded = std::make_shared<Loaded>(Loaded{binary.bytes, nullptr});
        const GpuDevice::Scope scope(*device_);
        void* handle = nullptr;
        device_->require(device_->call().loadModule(&handle, loaded->image.data()), "load a kernel");
        loaded->module = ownedOn(device_, handle, device_->call().unloadModule);
        module_ = std::shared_ptr<void>(loaded, handle);
    }

    std::shared_ptr<Entry> entry(const std::string& name) const override {
        const auto found = resources_.find(name);
        return std::make_shared<GpuEntry>(device_, module_, name,
                                          found == resources_.end() ? std::nullopt : std::optional(found->second));
    }

private:
    DevicePointer device_;
    std::map<std::string, Resources> resources_;
    std::shared_ptr<void> module_;
};

class GpuBackend : public Backend {
public:
    GpuBackend(Target target, const GpuVendor& vendor) : target_(std::move(target)), vendor_(vendor) {
        if (!target_.architecture.empty())
            return;
        target_.architecture = device()->properties().architecture;
        try {
            machineFor(target_);
        } catch (const Error& error) {
            throw EnvironmentError(fmt::format("{} is not supported: {}", device()->properties().name, error.what()));
        }
    }

    const Target& target() const override { return target_; }

    Binary compile(const std::string& source, const CompileControl&) const override {
        return vendor_.openCompiler()->compile(source, target_.architecture);
    }

    std::shared_ptr<Module> load(const Binary& binary) const override {
        return std::make_shared<GpuModule>(device(), binary);
    }

    std::vector<std::pair<std::string, std::string>> describe() const override {
        const auto describeDevice = [&] {
            const GpuDevice::Properties& found = device()->properties();
            return fmt::format("{} ({}, {} multiprocessors), through {}", found.name, found.architecture,
                               found.multiprocessors, found.library);
        };
        return {{"compiler", foundOrWhyNot([&] { return vendor_.openCompiler()->describe(); })},
                {"device", foundOrWhyNot(describeDevice)}};
    }

    std::shared_ptr<void> allocate(std::size_t bytes) const override {
        void* memory = nullptr;
        invoke(fmt::format("allocate {} bytes of GPU memory", bytes).c_str(), &DriverFunctions::allocate, &memory,
               std::max<std::size_t>(bytes, 1));
        return ownedOn(device(), memory, device()->call().free);
    }

    void upload(void* to, const void* host, std::size_t bytes, void* stream) const override {
        if (bytes == 0)
            return;
        startUpload(to, host, bytes, stream);
        synchronize(stream);
    }

    // Neither vendor promises that an asynchronous copy has read pageable memory by the time that the call returns.
    void send(void* to, std::vector<std::byte> bytes, void* stream) const override {
        const GpuDevice::Scope scope(*device());
        Event event = makeEvent();
        startUpload(to, bytes.data(), bytes.size(), stream);
        invoke("record an event", &DriverFunctions::recordEvent, event.get(), stream);
        const auto release = [gpu = device(), copied = event.release(),
                              owner = getpid()](std::vector<std::byte>* source) {
            const bool isDone = tryToRelease(*gpu, owner, [&] {
                gpu->require(gpu->call().waitForEvent(copied), "finish the GPU's work");
                gpu->require(gpu->call().destroyEvent(copied), "release a resource");
            });
            if (isDone)
                delete source;
        };
        keep({new std::vector(std::move(bytes)), release});
    }

    void download(void* host, const void* from, std::size_t bytes, void* stream) const override {
        if (bytes != 0)
            invoke("copy from the GPU", &DriverFunctions::download, host, from, bytes, stream);
        synchronize(stream);
    }

    void copy(void* to, const void* from, std::size_t bytes, void* stream) const override {
        if (bytes != 0)
            invoke("copy within the GPU", &DriverFunctions::copy, to, from, bytes, stream);
    }

    void zero(void* memory, std::size_t bytes, void* stream) const override {
        if (bytes != 0)
            invoke("clear GPU memory", &DriverFunctions::fill, memory, 0, bytes, stream);
    }

    void synchronize(void* stream) const override {
        invoke("finish the GPU's work", &DriverFunctions::waitForStream, stream);
    }

    double time(const std::function<void()>& enqueue, void* stream) const override {
        const GpuDevice::Scope scope(*device());
        const Event start = makeEvent();
        const Event end = makeEvent();
        invoke("record an event", &DriverFunctions::recordEvent, start.get(), stream);
        enqueue();
        invoke("record an event", &DriverFunctions::recordEvent, end.get(), stream);
        invoke("finish the GPU's work", &DriverFunctions::waitForEvent, end.get());
        float milliseconds = 0;
        invoke("read a time", &DriverFunctions::millisecondsBetween, &milliseconds, start.get(), end.get());
        return milliseconds / 1e3;
    }

    MemoryInfo memory() const override {
        MemoryInfo info;
        invoke("query GPU memory", &DriverFunctions::memoryInfo, &info.free, &info.total);
        return info;
    }

private:
    using Event = std::unique_ptr<void, int (*)(void*)>;

    /// The source of a copy that may not have happened yet. Dropping it waits for the copy.
    using Sent = std::shared_ptr<std::vector<std::byte>>;

    /// Keeps enough for the oldest to be long done, as a rule, by the time that it is dropped.
    void keep(Sent sent) const {
        constexpr std::size_t mostCopies = 256, mostBytes = 16 << 20;
        std::vector<Sent> dropped;
        const std::lock_guard lock(mutex_);
        for (; sent_.size() >= mostCopies || sentBytes_ > mostBytes; sent_.pop_front())
            sentBytes_ -= dropped.emplace_back(sent_.front())->size();
        sentBytes_ += sent_.emplace_back(std::move(sent))->size();
    }

    void startUpload(void* to, const void* host, std::size_t bytes, void* stream) const {
        const GpuDevice::Scope scope(*device());
        // A captured copy would read `host` again at every replay.
        if (isCapturing(*device(), stream))
            throw Error("cannot fill a plan's tables on a stream that is being captured: make the plan first, and "
                        "capture only its launch");
        invoke("copy to the GPU", &DriverFunctions::upload, to, host, bytes, stream);
    }

    const DevicePointer& device() const {
        const std::lock_guard lock(mutex_);
        if (!device_)
            device_ = vendor_.openDevice(target_.device);
        return device_;
    }

    /// Calls one of the vendor's functions with this device current.
    template <class Function, class... Values>
    void invoke(const char* action, Function DriverFunctions::* function, Values... values) const {
        const GpuDevice& gpu = *device();
        const GpuDevice::Scope scope(gpu);
        gpu.require((gpu.call().*function)(values...), action);
    }

    Event makeEvent() const {
        void* event = nullptr;
        invoke("make an event", &DriverFunctions::createEvent, &event, 0U);
        return {event, device()->call().destroyEvent};
    }

    Target target_;
    GpuVendor vendor_;
    mutable std::mutex mutex_;
    mutable DevicePointer device_;
    /// The oldest first.
    mutable std::deque<Sent> sent_;
    mutable std::size_t sentBytes_ = 0;
};

} // namespace

std::shared_ptr<Backend> makeGpuBackend(const Target& target, const GpuVendor& vendor) {
    return std::make_shared<GpuBackend>(target, vendor);
}

} // namespace tileroll
