// The state of a library that stands in for the HIP runtime and the CUDA driver. It has two devices, whose memory is
// the host's, and like the real ones it refuses a call that is made with the wrong device current.
#pragma once

#include <map>
#include <string>
#include <vector>

struct StandIn {
    /// The calls that do or wait for work, in order, with the device that was current: "launch@1".
    std::vector<std::string> calls{};
    /// The status with which a call of this name fails.
    std::map<std::string, int> failures{};
    int devices = 2;
    int capabilityMajor = 9;
    int hipVersion = 70'253'211;
    /// Workgroups on a multiprocessor.
    int mostResident = 64;
    bool capturing = false;
    /// HIP's, which a later `hipGetLastError` of the application would report.
    int lastError = 0;
    /// Modules, events and allocations.
    int live = 0;

    struct {
        unsigned workgroups, workgroupSize;
        void* stream;
        long long firstArgument;
    } launched{};
    void* uploadStream = nullptr;
    const void* uploadSource = nullptr;
};

extern "C" StandIn* standInState();
/// The calling thread's current device; -1 is no CUDA context.
extern "C" int* standInCurrent();
/// One of `calls`, for Python's tests; null past the last.
extern "C" const char* standInCall(std::size_t number);
