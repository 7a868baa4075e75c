// Intel's SYCL compiler, found at run time: TILEROLL_SYCL_CXX, or else `icpx`.
#pragma once

#include "runtime/backend.hpp"
#include "runtime/sycl/bridge/interface.hpp"

namespace tileroll {

/// Throws EnvironmentError, which says what to install.
std::string syclCompilerPath();

/// The SPIR-V of a printed source, through the disk cache. It needs no device.
Binary compileToSpirv(const std::string& source, const std::stop_token& stop);

/// What that SPIR-V calls an entry point.
std::string spirvNameOf(const std::string& entry);

/// Whether a device needs f64 to run it.
bool computesInF64(std::string_view spirv);

/// Each is opened once, and stays open. The first use on a machine compiles the bridge to the runtime.
SyclDevice& syclDevice(int index);

} // namespace tileroll
