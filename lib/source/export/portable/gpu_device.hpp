// Memory and launches on the current GPU. TILEROLL_GPU(Malloc) is hipMalloc or cudaMalloc.
#pragma once

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>

namespace tileroll::portable::device {

using Stream = TILEROLL_GPU(Stream_t);

inline void succeed(TILEROLL_GPU(Error_t) status, const char* action) {
    if (status != TILEROLL_GPU(Success))
        throw std::runtime_error(std::string("cannot ") + action + ": " + TILEROLL_GPU(GetErrorString)(status));
}

/// Its release waits for the launches that use it.
inline std::shared_ptr<void> allocate(std::size_t bytes, void*) {
    void* memory = nullptr;
    succeed(TILEROLL_GPU(Malloc)(&memory, bytes), "allocate the plan's memory");
    return {memory, [](void* pointer) { static_cast<void>(TILEROLL_GPU(Free)(pointer)); }};
}

inline void upload(void* to, const void* from, std::size_t bytes, void* stream) {
    succeed(TILEROLL_GPU(MemcpyAsync)(to, from, bytes, TILEROLL_GPU(MemcpyHostToDevice), static_cast<Stream>(stream)),
            "copy the plan's tables");
}

inline void zero(void* memory, std::size_t bytes, void* stream) {
    succeed(TILEROLL_GPU(MemsetAsync)(memory, 0, bytes, static_cast<Stream>(stream)), "clear the plan's memory");
}

inline std::int64_t residentWorkgroups(const void* entry, int workgroupSize, int sharedBytes, void*) {
    int current = 0, units = 0, each = 0;
    if (sharedBytes > 0)
        succeed(
            TILEROLL_GPU(FuncSetAttribute)(entry, TILEROLL_GPU(FuncAttributeMaxDynamicSharedMemorySize), sharedBytes),
            "give the kernel its shared memory");
    succeed(TILEROLL_GPU(GetDevice)(&current), "find a GPU");
    succeed(TILEROLL_GPU(DeviceGetAttribute)(&units, TILEROLL_COMPUTE_UNITS, current), "query the GPU");
    succeed(TILEROLL_GPU(OccupancyMaxActiveBlocksPerMultiprocessor)(&each, entry, workgroupSize, sharedBytes),
            "query the kernel");
    return std::int64_t{units} * each;
}

inline void launch(const void* entry, std::int64_t workgroups, int workgroupSize, int sharedBytes, void* arguments,
                   std::int64_t, void* stream) {
    succeed(TILEROLL_GPU(LaunchKernel)(entry, dim3(static_cast<unsigned>(workgroups)),
                                       dim3(static_cast<unsigned>(workgroupSize)), &arguments, sharedBytes,
                                       static_cast<Stream>(stream)),
            "launch the kernel");
}

} // namespace tileroll::portable::device
