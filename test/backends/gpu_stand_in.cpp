#include "backends/gpu_stand_in.hpp"

#include "runtime/amd/hip_runtime.hpp"
#include "runtime/gpu/functions.hpp"
#include "runtime/nvidia/cuda_driver.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <type_traits>

namespace {

constexpr int invalidValue = 1;
constexpr int invalidContext = 201;
constexpr int invalidHandle = 400;
constexpr int notFound = 500;

StandIn state;
std::mutex mutex;
thread_local int current = -1;
/// Contexts, modules, functions and events are all the address of their device's element.
int handles[2];

int note(const std::string& name, const void* handle = nullptr, int change = 0) {
    const std::lock_guard lock(mutex);
    state.calls.push_back(name + "@" + std::to_string(current));
    int status = state.failures[name];
    if (current < 0)
        status = invalidContext;
    else if (handle != nullptr && handle != &handles[current])
        status = invalidHandle;
    if (status != 0)
        return state.lastError = status;
    state.live += change;
    return 0;
}

template <class Value>
int give(Value* result, std::type_identity_t<Value> value, int status = 0) {
    if (status == 0)
        *result = value;
    return status;
}

int makeHandle(void** handle, const char* name) {
    return give(handle, handles + (current == 1), note(name, nullptr, 1));
}

int transfer(const char* name, void* to, const void* from, std::size_t bytes) {
    std::memcpy(to, from, bytes);
    return note(name);
}

} // namespace

// clang-format off
extern "C" {

StandIn* standInState() { return &state; }
int* standInCurrent() { return &current; }
const char* standInCall(std::size_t number) { return number < state.calls.size() ? state.calls[number].c_str() : nullptr; }

int initialize_(unsigned) { return state.devices == 0 ? tileroll::driverNoDevice : 0; }
int deviceCount_(int* count) { return give(count, state.devices); }
int loadModule_(void** module, const void*) { return makeHandle(module, "loadModule"); }
int unloadModule_(void* module) { return note("unloadModule", module, -1); }
int findFunction_(void** function, void* module, const char* name) {
    const bool exists = std::strcmp(name, "k") == 0 || std::string_view(name).ends_with("_kernel");
    return !exists ? notFound : give(function, module, note("findFunction", module));
}
int occupancy_(int* count, void* function, int size, std::size_t) {
    return give(count, std::min(2048 / size, state.mostResident), note("occupancy", function));
}
int launch_(void* function, unsigned workgroups, unsigned y, unsigned z, unsigned size, unsigned sizeY,
                   unsigned sizeZ, unsigned shared, void* stream, void** arguments, void** extra) {
    if (y * z * sizeY * sizeZ != 1 || shared != 0 || extra != nullptr)
        return invalidValue;
    const int status = note("launch", function);
    const std::lock_guard lock(mutex);
    state.launched = {workgroups, size, stream, *static_cast<long long*>(arguments[0])};
    return status;
}
int allocate_(void** memory, std::size_t bytes) {
    const int status = bytes == 0 ? invalidValue : note("allocate", nullptr, 1);
    return status != 0 ? status : give(memory, std::malloc(bytes));
}
int free_(void* memory) { std::free(memory); return note("free", nullptr, -1); }
int memoryInfo_(std::size_t* free, std::size_t* total) { *free = 3; return give(total, 5, note("memoryInfo")); }
int upload_(void* to, const void* from, std::size_t bytes, void* stream) {
    state.uploadStream = stream;
    state.uploadSource = from;
    return transfer("upload", to, from, bytes);
}
int download_(void* to, const void* from, std::size_t n, void*) { return transfer("download", to, from, n); }
int copy_(void* to, const void* from, std::size_t n, void*) { return transfer("copy", to, from, n); }
int fill_(void* to, unsigned char byte, std::size_t n, void*) { std::memset(to, byte, n); return note("fill"); }
int isCapturing_(void*, int* status) { return give(status, state.capturing); }
int waitForStream_(void*) { return note("waitForStream"); }
int waitForDevice_() { return note("waitForDevice"); }
int createEvent_(void** event, unsigned) { return makeHandle(event, "createEvent"); }
int destroyEvent_(void* event) { return note("destroyEvent", event, -1); }
int recordEvent_(void* event, void*) { return note("recordEvent", event); }
int waitForEvent_(void* event) { return note("waitForEvent", event); }
int millisecondsBetween_(float* time, void*, void*) { return give(time, 250); }

#define EXPORT(name, amd, nvidia, type)                                                                                \
    std::type_identity_t<type> amd __attribute__((alias(#name "_"))), nvidia __attribute__((alias(#name "_")));
TILEROLL_DRIVER_FUNCTIONS(EXPORT)

int hipRuntimeGetVersion(int* version) { return give(version, state.hipVersion); }
int hipGetDevice(int* device) { return give(device, current = current < 0 ? 0 : current); }
int hipSetDevice(int device) { return give(&current, device); }
int hipGetDeviceProperties(void* result, int device) {
    auto* const properties = static_cast<tileroll::HipProperties*>(result);
    std::strcpy(properties->name, "Stand-in");
    std::strcpy(properties->gcnArchName, device == 0 ? "gfx90a:sramecc+:xnack-" : "gfx1100");
    return give(&properties->multiProcessorCount, 10);
}
const char* hipGetErrorName(int) { return "StandInError"; }
int hipGetLastError() { const int error = state.lastError; state.lastError = 0; return error; }

int cuDriverGetVersion(int* version) { return give(version, 13000); }
int cuDeviceGet(int* device, int index) { return give(device, 100 + index); }
int cuDeviceGetName(char* name, int, int) { std::strcpy(name, "Stand-in"); return 0; }
int cuFuncSetAttribute(void* /*function*/, int attribute, int /*value*/) { return attribute == tileroll::cudaMostDynamicSharedBytes ? 0 : 1; }

int cuDeviceGetAttribute(int* value, int attribute, int device) {
    switch (attribute) {
    case tileroll::cudaMultiprocessorCount: return give(value, 10);
    case tileroll::cudaCapabilityMajor: return give(value, device == 100 ? state.capabilityMajor : 8);
    case tileroll::cudaCapabilityMinor: return give(value, device == 100 ? 0 : 6);
    default: return invalidValue;
    }
}
int cuDevicePrimaryCtxRetain(void** context, int device) { return give(context, &handles[device - 100]); }
int cuCtxGetCurrent(void** context) { return give(context, current < 0 ? nullptr : &handles[current]); }
int cuCtxSetCurrent(void* context) { return give(&current, context == nullptr ? -1 : context == &handles[1]); }
int cuGetErrorName(int, const char** name) { return give(name, "StandInError"); }

} // extern "C"
// clang-format on
