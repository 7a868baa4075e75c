#include "runtime/amd/hip_runtime.hpp"

#include "runtime/amd/hiprtc.hpp"
#include "runtime/gpu/gpu_backend.hpp"
#include "runtime/gpu/vendor_library.hpp"
#include "runtime/system.hpp"

#include <tileroll/error.hpp>

#include <unistd.h>

namespace tileroll {
namespace {

class HipDevice : public GpuDevice {
public:
    explicit HipDevice(int index) : index_(index) {
        bind(VendorLibrary::find({"the HIP runtime",
                                  "TILEROLL_HIP",
                                  {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"},
                                  rocmFolders(),
                                  "install ROCm (on Debian, libamdhip64-dev)"}));
        start(index, "AMD");
        HipProperties found{};
        require(hip_.hipGetDeviceProperties(&found, index), "query the GPU");
        // Without its features, as in "gfx90a:sramecc+:xnack-": code that names none runs under every setting.
        const std::string architecture = found.gcnArchName;
        properties_.architecture = architecture.substr(0, architecture.find(':'));
        properties_.name = found.name;
        properties_.multiprocessors = found.multiProcessorCount;
        properties_.pairsComputeUnits = properties_.architecture.starts_with("gfx1");
        constexpr int rocm53 = 50'300'000;
        int version = 0;
        require(hip_.hipRuntimeGetVersion(&version), "query the HIP runtime");
        properties_.capturesLaunches = version >= rocm53;
    }

    std::string takeError(int status) const override {
        hip_.hipGetLastError();
        return hip_.hipGetErrorName(status);
    }

private:
    void bind(const VendorLibrary& library) {
        properties_.library = library.path();
        {
            auto& functions = call_;
            TILEROLL_DRIVER_FUNCTIONS(TILEROLL_BIND_AMD)
        }
        auto& functions = hip_;
        TILEROLL_HIP_FUNCTIONS(TILEROLL_BIND_ONE)
    }

    std::intptr_t enter() const override {
        int current = 0;
        require(hip_.hipGetDevice(&current), "find the current GPU");
        if (current != index_)
            require(hip_.hipSetDevice(index_), "select the GPU");
        return current;
    }

    void leave(std::intptr_t previous) const noexcept override {
        if (previous != index_)
            hip_.hipSetDevice(static_cast<int>(previous));
    }

    struct {
        TILEROLL_HIP_FUNCTIONS(TILEROLL_DECLARE_ONE)
    } hip_;
    int index_;
};

std::shared_ptr<const GpuDevice> openDevice(int index) {
    return std::make_shared<HipDevice>(index);
}

} // namespace

std::vector<std::filesystem::path> rocmFolders() {
    using Path = std::filesystem::path;
    return {Path(environment("ROCM_PATH")) / "lib", "/opt/rocm/lib", Path(environment("CONDA_PREFIX")) / "lib"};
}

bool hasAmdGpu() {
    // Starting the runtime is slow, and pointless without its kernel driver (or WSL's).
    if (environment("TILEROLL_HIP").empty() && access("/dev/kfd", F_OK) != 0 && access("/dev/dxg", F_OK) != 0)
        return false;
    try {
        return openDevice(0) != nullptr;
    } catch (const EnvironmentError&) {
        return false;
    }
}

std::shared_ptr<Backend> makeAmdBackend(const Target& target) {
    return makeGpuBackend(target, {openHiprtc, openDevice});
}

} // namespace tileroll
