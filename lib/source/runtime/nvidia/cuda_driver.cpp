#include "runtime/nvidia/cuda_driver.hpp"

#include "runtime/gpu/gpu_backend.hpp"
#include "runtime/gpu/vendor_library.hpp"
#include "runtime/nvidia/nvrtc.hpp"

#include <tileroll/error.hpp>

#include <fmt/format.h>

#include <mutex>

namespace tileroll {
namespace {

struct CudaFunctions {
    TILEROLL_CUDA_FUNCTIONS(TILEROLL_DECLARE_ONE)
};

VendorLibrary findDriver() {
    return VendorLibrary::find({"the CUDA driver",
                                "TILEROLL_CUDA",
                                {"libcuda.so.1"},
                                {"/usr/local/nvidia/lib64", "/usr/lib/wsl/lib"},
                                "running on an NVIDIA GPU needs one, so install NVIDIA's driver"});
}

CudaFunctions cudaFunctions(const VendorLibrary& library) {
    CudaFunctions functions;
    TILEROLL_CUDA_FUNCTIONS(TILEROLL_BIND_ONE)
    return functions;
}

class CudaDevice : public GpuDevice {
public:
    CudaDevice(const VendorLibrary& library, int index) : cuda_(cudaFunctions(library)) {
        auto& functions = call_;
        TILEROLL_DRIVER_FUNCTIONS(TILEROLL_BIND_NVIDIA)
        properties_.library = library.path();
        start(index, "NVIDIA");
        require(cuda_.cuDeviceGet(&device_, index), "open the GPU");
        char name[256] = {};
        require(cuda_.cuDeviceGetName(name, sizeof name - 1, device_), "query the GPU");
        properties_.name = name;
        properties_.architecture =
            fmt::format("sm_{}{}", attribute(cudaCapabilityMajor), attribute(cudaCapabilityMinor));
        properties_.multiprocessors = attribute(cudaMultiprocessorCount);
    }

    void allowSharedBytes(void* function, int bytes) const override {
        require(cuda_.cuFuncSetAttribute(function, cudaMostDynamicSharedBytes, bytes),
                "give a kernel its shared memory");
    }

    std::string takeError(int status) const override {
        const char* name = nullptr;
        return cuda_.cuGetErrorName(status, &name) == 0 ? name : "an unknown error";
    }

private:
    int attribute(int which) const {
        int value = 0;
        require(cuda_.cuDeviceGetAttribute(&value, which, device_), "query the GPU");
        return value;
    }

    // The primary context is the one that the CUDA runtime uses, and so PyTorch. Making it takes time and memory, so
    // that waits for the first use; it is never released, or the next kernel would pay again.
    void* context() const {
        const std::lock_guard lock(mutex_);
        if (context_ == nullptr)
            require(cuda_.cuDevicePrimaryCtxRetain(&context_, device_), "open the GPU's context");
        return context_;
    }

    std::intptr_t enter() const override {
        void* const own = context();
        void* current = nullptr;
        require(cuda_.cuCtxGetCurrent(&current), "find the current context");
        if (current != own)
            require(cuda_.cuCtxSetCurrent(own), "select the GPU");
        return reinterpret_cast<std::intptr_t>(current);
    }

    void leave(std::intptr_t previous) const noexcept override {
        if (void* context = reinterpret_cast<void*>(previous); context != context_)
            cuda_.cuCtxSetCurrent(context);
    }

    CudaFunctions cuda_;
    int device_ = 0;
    mutable std::mutex mutex_;
    mutable void* context_ = nullptr;
};

std::shared_ptr<const GpuDevice> openDevice(int index) {
    return std::make_shared<CudaDevice>(findDriver(), index);
}

} // namespace

bool hasNvidiaGpu() {
    try {
        return openDevice(0) != nullptr;
    } catch (const EnvironmentError&) {
        return false;
    }
}

int cudaDriverMajorVersion() {
    try {
        int version = 0;
        cudaFunctions(findDriver()).cuDriverGetVersion(&version);
        return version / 1000;
    } catch (const EnvironmentError&) {
        return 0;
    }
}

std::shared_ptr<Backend> makeNvidiaBackend(const Target& target) {
    return makeGpuBackend(target, {openNvrtc, openDevice});
}

} // namespace tileroll
