#pragma once

namespace tileroll {

/// Values of CUdevice_attribute.
constexpr int cudaMultiprocessorCount = 16;
constexpr int cudaCapabilityMajor = 75;
constexpr int cudaCapabilityMinor = 76;

bool hasNvidiaGpu();

/// The newest major version of CUDA that the installed driver runs; 0 without a driver.
int cudaDriverMajorVersion();

/// A value of CUfunction_attribute.
constexpr int cudaMostDynamicSharedBytes = 8;

} // namespace tileroll
