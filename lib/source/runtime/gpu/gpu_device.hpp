#pragma once

#include "runtime/gpu/functions.hpp"

#include <cstdint>
#include <string>

namespace tileroll {

/// One GPU, behind its vendor's library. A vendor supplies only what differs: how a device is described and selected.
class GpuDevice {
public:
    struct Properties {
        std::string name;
        std::string architecture;
        int multiprocessors = 0;
        /// The file of the vendor's library.
        std::string library;
        /// On a Radeon a multiprocessor is two compute units, yet HIP's occupancy counts the shared memory of one.
        bool pairsComputeUnits = false;
        /// False if a launch on a stream that is being captured would run at once, and be missing from the graph.
        bool capturesLaunches = true;
    };

    /// Makes a device the calling thread's current one, and then restores what was.
    class Scope {
    public:
        explicit Scope(const GpuDevice& device) : device_(device), previous_(device.enter()) {}
        Scope(const Scope&) = delete;
        Scope& operator=(const Scope&) = delete;
        ~Scope() { device_.leave(previous_); }

    private:
        const GpuDevice& device_;
        std::intptr_t previous_;
    };

    virtual ~GpuDevice() = default;

    const DriverFunctions& call() const { return call_; }
    const Properties& properties() const { return properties_; }
    /// Lets a kernel be launched with so much dynamic shared memory, where the vendor must be asked.
    virtual void allowSharedBytes(void* /*function*/, int /*bytes*/) const {}

    /// Unless `status` is success, throws EnvironmentError: "cannot `action`: ...".
    void require(int status, const char* action) const;
    /// The name of a failure, which the caller's own error checks will then not see.
    virtual std::string takeError(int status) const = 0;

protected:
    /// Starts the vendor's library, and throws EnvironmentError unless it has a device `index`.
    void start(int index, const char* vendor) const;
    virtual std::intptr_t enter() const = 0;
    virtual void leave(std::intptr_t previous) const noexcept = 0;

    DriverFunctions call_;
    Properties properties_;
};

} // namespace tileroll
