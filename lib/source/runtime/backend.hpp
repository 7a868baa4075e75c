// What a target must be able to do: compile source, load it, hold memory and launch.
//
//     auto backend = backendFor(target);                  // settles an empty architecture
//     Binary binary = backend->compile(recipe.source);    // needs no device
//     auto entry = backend->load(binary)->entry("k0");    // needs one
//     entry->launch({.workgroups = 8, .workgroupSize = 256, .arguments = bytes});
//
// Every function may be called from several threads, and leaves the caller's current device as it was. A missing or
// failing device or library throws EnvironmentError; source that does not compile throws InternalError with the log.
// An entry keeps its module loaded, and neither they nor memory need their backend to stay alive.
#pragma once

#include <tileroll/target.hpp>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

namespace tileroll {

/// What a GPU compiler reports of one entry point.
struct Resources {
    /// 32-bit vector registers per work-item.
    int registers = 0;
    /// Per workgroup.
    int sharedBytes = 0;
    /// Private memory per work-item: spills, and arrays that did not stay in registers.
    int scratchBytes = 0;
    /// The part of `scratchBytes` that is there for want of registers.
    int spilledBytes = 0;

    bool operator==(const Resources&) const = default;
};

struct Binary {
    /// An AMD code object, a cubin, SPIR-V or a shared library.
    std::string bytes;
    /// By entry point. Empty for the host compiler.
    std::map<std::string, Resources> resources{};
    /// Whether it came from the disk cache, so that no compiler ran.
    bool cached = false;
};

/// What a compiler that is a process can use. The binary does the same without it.
struct CompileControl {
    /// The source as at most that many files, which can be compiled side by side and linked.
    std::function<std::vector<std::string>(int most)> split{};
    std::stop_token stop{};
};

/// Memory that a launch may touch.
struct ByteRange {
    const std::byte* begin = nullptr;
    std::size_t size = 0;
    bool writable = false;
};

struct Dispatch {
    /// At least 1. With `workgroupSize`, fewer than 2^32 work-items, and on `nvidia` fewer than 2^31 workgroups.
    std::int64_t workgroups = 1;
    int workgroupSize = 1;
    /// The entry point's `Arguments`, aligned as that struct is and padded to its size.
    std::span<const std::byte> arguments{};
    void* stream = nullptr;
    /// On `cpu`, the most threads to use; 0 is OpenMP's count.
    int threads = 0;
    /// Roughly the bytes moved. `cpu` starts no threads for little work.
    std::int64_t work = 0;
    /// Needed only if the backend `checksBounds`.
    std::span<const ByteRange> ranges{};
};

/// One kernel, ready to launch.
class Entry {
public:
    virtual ~Entry() = default;
    /// How many workgroups can run at once; on `cpu`, OpenMP's present thread count. Cheap enough to ask per launch.
    virtual std::int64_t residentWorkgroups(int workgroupSize) const = 0;
    /// Before any other call, for a kernel whose shared memory is dynamic.
    virtual void reserveSharedBytes(int /*bytes*/) {}
    /// On a GPU: allocates nothing, copies nothing but the arguments and does not wait. Elsewhere it returns when done.
    virtual void launch(const Dispatch& dispatch) const = 0;
};

/// A loaded binary.
class Module {
public:
    virtual ~Module() = default;
    virtual std::shared_ptr<Entry> entry(const std::string& name) const = 0;
};

struct MemoryInfo {
    std::size_t free = 0;
    std::size_t total = 0;
};

class Backend {
public:
    virtual ~Backend() = default;

    /// With its architecture settled, unless it is `cpu`.
    virtual const Target& target() const = 0;
    /// Goes through the disk cache.
    virtual Binary compile(const std::string& source, const CompileControl& control = {}) const = 0;
    virtual std::shared_ptr<Module> load(const Binary& binary) const = 0;
    /// Whether launches want `Dispatch::ranges`.
    virtual bool checksBounds() const { return false; }
    /// Whether a device that has memory of its own can also use any of the host's.
    virtual bool reachesHostMemory() const { return false; }
    /// Lines of (label, value) on the compiler and the device. What is missing is described, not thrown.
    virtual std::vector<std::pair<std::string, std::string>> describe() const = 0;

    /// Uninitialised and aligned to 256 bytes; not null even for 0 bytes. It may be dropped while launches that use it
    /// are in flight.
    virtual std::shared_ptr<void> allocate(std::size_t bytes) const = 0;
    /// Waits for `stream` and for the copy.
    virtual void upload(void* device, const void* host, std::size_t bytes, void* stream = nullptr) const = 0;
    /// An upload that need not be waited for, since it keeps the bytes until it is done. Ordered on `stream`.
    virtual void send(void* device, std::vector<std::byte> bytes, void* stream) const {
        upload(device, bytes.data(), bytes.size(), stream);
    }
    /// Waits for `stream` and for the copy.
    virtual void download(void* host, const void* device, std::size_t bytes, void* stream = nullptr) const = 0;
    /// Within the device, ordered on `stream`.
    virtual void copy(void* to, const void* from, std::size_t bytes, void* stream = nullptr) const = 0;
    virtual void zero(void* device, std::size_t bytes, void* stream = nullptr) const = 0;
    virtual void synchronize(void* stream = nullptr) const = 0;
    /// The seconds that the device spends on what `enqueue` puts on `stream`. Waits for it.
    virtual double time(const std::function<void()>& enqueue, void* stream = nullptr) const = 0;
    virtual MemoryInfo memory() const = 0;
};

/// A backend whose device memory is the host's and whose launches are synchronous: `cpu` and `emulate`.
class HostBackend : public Backend {
public:
    explicit HostBackend(Target target) : target_(std::move(target)) {}

    const Target& target() const override { return target_; }
    std::shared_ptr<void> allocate(std::size_t bytes) const override;
    void upload(void* device, const void* host, std::size_t bytes, void* stream = nullptr) const override;
    void download(void* host, const void* device, std::size_t bytes, void* stream = nullptr) const override;
    void copy(void* to, const void* from, std::size_t bytes, void* stream = nullptr) const override;
    void zero(void* device, std::size_t bytes, void* stream = nullptr) const override;
    void synchronize(void* = nullptr) const override {}
    double time(const std::function<void()>& enqueue, void* stream = nullptr) const override;
    MemoryInfo memory() const override;

private:
    Target target_;
};

/// For `describe`: what `find` returns, or the message of the Error that it throws.
std::string foundOrWhyNot(const std::function<std::string()>& find);

/// Touches a device only to settle an empty architecture of a GPU target.
std::shared_ptr<Backend> backendFor(const Target& target);

/// One per folder. `backendFor` chooses among them, and gives `emulate` a checked architecture.
std::shared_ptr<Backend> makeCpuBackend(const Target& target);
std::shared_ptr<Backend> makeEmulateBackend(const Target& target);
std::shared_ptr<Backend> makeAmdBackend(const Target& target);
std::shared_ptr<Backend> makeNvidiaBackend(const Target& target);
std::shared_ptr<Backend> makeSyclBackend(const Target& target);

} // namespace tileroll
