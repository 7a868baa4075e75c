// Every function of the vendors' libraries that tileroll calls, so that it builds without their headers. The tests
// compare these tables with the real declarations. Handles and device addresses are `void*`, and enumerations `int`.
#pragma once

#include <cstddef>

// clang-format off

/// F(our name, HIP's, CUDA's, type): what the HIP runtime and the CUDA driver do alike.
#define TILEROLL_DRIVER_FUNCTIONS(F)                                                                                   \
    F(initialize, hipInit, cuInit, int(unsigned))                                                                      \
    F(deviceCount, hipGetDeviceCount, cuDeviceGetCount, int(int*))                                                     \
    F(loadModule, hipModuleLoadData, cuModuleLoadData, int(void**, const void*))                                       \
    F(unloadModule, hipModuleUnload, cuModuleUnload, int(void*))                                                       \
    F(findFunction, hipModuleGetFunction, cuModuleGetFunction, int(void**, void*, const char*))                        \
    F(occupancy, hipModuleOccupancyMaxActiveBlocksPerMultiprocessor, cuOccupancyMaxActiveBlocksPerMultiprocessor,      \
      int(int*, void*, int, std::size_t))                                                                              \
    F(launch, hipModuleLaunchKernel, cuLaunchKernel,                                                                   \
      int(void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void*, void**, void**))         \
    F(allocate, hipMalloc, cuMemAlloc_v2, int(void**, std::size_t))                                                    \
    F(free, hipFree, cuMemFree_v2, int(void*))                                                                         \
    F(memoryInfo, hipMemGetInfo, cuMemGetInfo_v2, int(std::size_t*, std::size_t*))                                     \
    F(upload, hipMemcpyHtoDAsync, cuMemcpyHtoDAsync_v2, int(void*, const void*, std::size_t, void*))                   \
    F(download, hipMemcpyDtoHAsync, cuMemcpyDtoHAsync_v2, int(void*, const void*, std::size_t, void*))                 \
    F(copy, hipMemcpyDtoDAsync, cuMemcpyDtoDAsync_v2, int(void*, const void*, std::size_t, void*))                     \
    F(fill, hipMemsetD8Async, cuMemsetD8Async, int(void*, unsigned char, std::size_t, void*))                          \
    F(isCapturing, hipStreamIsCapturing, cuStreamIsCapturing, int(void*, int*))                                        \
    F(waitForStream, hipStreamSynchronize, cuStreamSynchronize, int(void*))                                            \
    F(waitForDevice, hipDeviceSynchronize, cuCtxSynchronize, int())                                                    \
    F(createEvent, hipEventCreateWithFlags, cuEventCreate, int(void**, unsigned))                                      \
    F(destroyEvent, hipEventDestroy, cuEventDestroy_v2, int(void*))                                                    \
    F(recordEvent, hipEventRecord, cuEventRecord, int(void*, void*))                                                   \
    F(waitForEvent, hipEventSynchronize, cuEventSynchronize, int(void*))                                               \
    F(millisecondsBetween, hipEventElapsedTime, cuEventElapsedTime, int(float*, void*, void*))

/// F(our name, hipRTC's, NVRTC's, type)
#define TILEROLL_COMPILER_FUNCTIONS(F)                                                                                 \
    F(create, hiprtcCreateProgram, nvrtcCreateProgram,                                                                 \
      int(void**, const char*, const char*, int, const char**, const char**))                                          \
    F(destroy, hiprtcDestroyProgram, nvrtcDestroyProgram, int(void**))                                                 \
    F(compile, hiprtcCompileProgram, nvrtcCompileProgram, int(void*, int, const char**))                               \
    F(logSize, hiprtcGetProgramLogSize, nvrtcGetProgramLogSize, int(void*, std::size_t*))                              \
    F(log, hiprtcGetProgramLog, nvrtcGetProgramLog, int(void*, char*))                                                 \
    F(binarySize, hiprtcGetCodeSize, nvrtcGetCUBINSize, int(void*, std::size_t*))                                      \
    F(binary, hiprtcGetCode, nvrtcGetCUBIN, int(void*, char*))                                                         \
    F(errorText, hiprtcGetErrorString, nvrtcGetErrorString, const char*(int))

/// F(name, type), for the four tables of one vendor's functions.
#define TILEROLL_HIP_FUNCTIONS(F)                                                                                      \
    F(hipRuntimeGetVersion, int(int*))                                                                                 \
    F(hipGetDevice, int(int*))                                                                                         \
    F(hipSetDevice, int(int))                                                                                          \
    F(hipGetDeviceProperties, int(void*, int))                                                                         \
    F(hipGetErrorName, const char*(int))                                                                               \
    F(hipGetLastError, int())

#define TILEROLL_COMGR_FUNCTIONS(F)                                                                                    \
    F(amd_comgr_get_isa_count, int(std::size_t*))                                                                      \
    F(amd_comgr_get_isa_name, int(std::size_t, const char**))

#define TILEROLL_CUDA_FUNCTIONS(F)                                                                                     \
    F(cuDriverGetVersion, int(int*))                                                                                   \
    F(cuDeviceGet, int(int*, int))                                                                                     \
    F(cuDeviceGetName, int(char*, int, int))                                                                           \
    F(cuDeviceGetAttribute, int(int*, int, int))                                                                       \
    F(cuDevicePrimaryCtxRetain, int(void**, int))                                                                      \
    F(cuFuncSetAttribute, int(void*, int, int))                                                                        \
    F(cuCtxGetCurrent, int(void**))                                                                                    \
    F(cuCtxSetCurrent, int(void*))                                                                                     \
    F(cuGetErrorName, int(int, const char**))

#define TILEROLL_NVRTC_FUNCTIONS(F)                                                                                    \
    F(nvrtcVersion, int(int*, int*))                                                                                   \
    F(nvrtcGetNumSupportedArchs, int(int*))                                                                            \
    F(nvrtcGetSupportedArchs, int(int*))

// clang-format on

// Ways to expand the tables. The binders expect `library` and `functions` in scope.
#define TILEROLL_DECLARE_ONE(name, type) tileroll::FunctionPointer<type> name = nullptr;
#define TILEROLL_DECLARE_PAIR(name, amd, nvidia, type) TILEROLL_DECLARE_ONE(name, type)
#define TILEROLL_BIND_ONE(name, type) library.bind(functions.name, #name);
#define TILEROLL_BIND_AMD(name, amd, nvidia, type) library.bind(functions.name, #amd);
#define TILEROLL_BIND_NVIDIA(name, amd, nvidia, type) library.bind(functions.name, #nvidia);

namespace tileroll {

template <class Function>
using FunctionPointer = Function*;

struct DriverFunctions {
    TILEROLL_DRIVER_FUNCTIONS(TILEROLL_DECLARE_PAIR)
};

struct CompilerFunctions {
    TILEROLL_COMPILER_FUNCTIONS(TILEROLL_DECLARE_PAIR)
};

/// Statuses on which the vendors agree. Success is 0.
constexpr int driverNoDevice = 100;
constexpr int driverNoBinaryForGpu = 209;
constexpr int compilerRefusedSource = 6;

} // namespace tileroll
