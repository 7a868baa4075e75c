// Our own declarations of the vendors' functions, against their headers.
#include "../../python/source/dlpack.hpp"
#include "runtime/amd/hip_runtime.hpp"
#include "runtime/gpu/functions.hpp"
#include "runtime/nvidia/cuda_driver.hpp"
#include "support/partial.hpp"

#include <catch2/catch.hpp>

#include <string>
#include <type_traits>

#if __has_include(<hip/hiprtc.h>) && __has_include(<hip/hip_runtime_api.h>)
#define HAS_HIP
#define __HIP_PLATFORM_AMD__          // NOLINT(bugprone-reserved-identifier)
#define __HIP_DISABLE_CPP_FUNCTIONS__ // NOLINT(bugprone-reserved-identifier)
#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>
#if HIP_VERSION_MAJOR >= 6
#include <hip/hip_deprecated.h>
using UnversionedProperties = hipDeviceProp_tR0000;
#else
using UnversionedProperties = hipDeviceProp_t;
#endif
#endif
#if __has_include(<amd_comgr/amd_comgr.h>)
#define HAS_COMGR
#include <amd_comgr/amd_comgr.h>
#elif __has_include(<amd_comgr.h>)
#define HAS_COMGR
#include <amd_comgr.h>
#endif
#if __has_include(<cuda.h>) && __has_include(<nvrtc.h>)
#define HAS_CUDA
#include <cuda.h>
#include <nvrtc.h>
#endif
#ifdef DLPACK_HEADER
#include DLPACK_HEADER
#endif

using namespace tileroll;

namespace {

/// How a value is passed and what it points to, in the terms that our declarations use.
template <class Type>
[[maybe_unused]] std::string shapeOf() {
    using Pointee = std::remove_cv_t<std::remove_pointer_t<Type>>;
    if constexpr (std::is_same_v<Type, unsigned long long>) // CUdeviceptr
        return "address";
    else if constexpr (!std::is_pointer_v<Type>)
        return (std::is_floating_point_v<Type> ? "float" : "integer") + std::to_string(sizeof(Type));
    else if constexpr (std::is_void_v<Pointee> || std::is_class_v<Pointee>)
        return "address";
    else
        return shapeOf<Pointee>() + "*";
}

template <class Result, class... Parameters>
std::string signatureOf(Result (*)(Parameters...)) {
    return (shapeOf<Result>() + ... + (" " + shapeOf<Parameters>()));
}

/// A header's macro may rename a function to a newer version, while the old symbol keeps its old meaning.
[[maybe_unused]] void compareSymbols(const std::string& ours, const std::string& theirs) {
    // We ask for the old versions of these two, which older libraries have too.
    if (theirs != "hipGetDevicePropertiesR0600" && theirs != "cuEventElapsedTime_v2")
        CHECK(ours == theirs);
}

} // namespace

// Only types are taken, so nothing is linked. Passing a name on to COMPARE_AS applies the header's macros to it.
#define COMPARE_AS(symbol, name, type)                                                                                 \
    {                                                                                                                  \
        INFO(symbol);                                                                                                  \
        compareSymbols(symbol, SPELLING(name));                                                                        \
        CHECK(signatureOf(FunctionPointer<type>()) == signatureOf(decltype (&name)()));                                \
    }
#define SPELLING(name) #name
#define COMPARE(name, type) COMPARE_AS(#name, name, type)
#define COMPARE_AMD(name, amd, nvidia, type) COMPARE_AS(#amd, amd, type)
#define COMPARE_NVIDIA(name, amd, nvidia, type) COMPARE_AS(#nvidia, nvidia, type)

TEST_CASE("the HIP declarations match ROCm's headers", "[skippable]") {
#ifdef HAS_HIP
    TILEROLL_DRIVER_FUNCTIONS(COMPARE_AMD)
    TILEROLL_COMPILER_FUNCTIONS(COMPARE_AMD)
    TILEROLL_HIP_FUNCTIONS(COMPARE)
    CHECK(driverNoDevice == hipErrorNoDevice);
    CHECK(driverNoBinaryForGpu == hipErrorNoBinaryForGpu);
    CHECK(compilerRefusedSource == HIPRTC_ERROR_COMPILATION);
    CHECK(hipStreamCaptureStatusNone == 0);
    CHECK(offsetof(HipProperties, name) == offsetof(UnversionedProperties, name));
    CHECK(offsetof(HipProperties, multiProcessorCount) == offsetof(UnversionedProperties, multiProcessorCount));
    CHECK(offsetof(HipProperties, gcnArchName) == offsetof(UnversionedProperties, gcnArchName));
    CHECK(sizeof(HipProperties) >= sizeof(UnversionedProperties));
#else
    test::skip("the HIP headers are not installed");
#endif
#ifdef HAS_COMGR
    TILEROLL_COMGR_FUNCTIONS(COMPARE)
#else
    test::skip("comgr's header is not installed");
#endif
}

TEST_CASE("the CUDA declarations match NVIDIA's headers", "[skippable]") {
#ifdef HAS_CUDA
    TILEROLL_DRIVER_FUNCTIONS(COMPARE_NVIDIA)
    TILEROLL_COMPILER_FUNCTIONS(COMPARE_NVIDIA)
    TILEROLL_CUDA_FUNCTIONS(COMPARE)
    TILEROLL_NVRTC_FUNCTIONS(COMPARE)
    CHECK(driverNoDevice == CUDA_ERROR_NO_DEVICE);
    CHECK(driverNoBinaryForGpu == CUDA_ERROR_NO_BINARY_FOR_GPU);
    CHECK(compilerRefusedSource == NVRTC_ERROR_COMPILATION);
    CHECK(CU_STREAM_CAPTURE_STATUS_NONE == 0);
    CHECK(cudaMultiprocessorCount == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    CHECK(cudaMostDynamicSharedBytes == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
    CHECK(cudaCapabilityMajor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
    CHECK(cudaCapabilityMinor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
#else
    test::skip("the CUDA headers are not installed");
#endif
}

TEST_CASE("the DLPack declarations match its header", "[skippable]") {
#if DLPACK_MAJOR_VERSION == 1 && DLPACK_MINOR_VERSION >= 3
    using namespace python::dlpack;
    CHECK(readOnlyFlag == DLPACK_FLAG_BITMASK_READ_ONLY);
    CHECK(copiedFlag == DLPACK_FLAG_BITMASK_IS_COPIED);
    using enum DeviceType;
    for (const auto& [ours, theirs] : {std::pair{Cpu, kDLCPU},
                                       {Cuda, kDLCUDA},
                                       {CudaHost, kDLCUDAHost},
                                       {Rocm, kDLROCM},
                                       {RocmHost, kDLROCMHost},
                                       {CudaManaged, kDLCUDAManaged}})
        CHECK(static_cast<int>(ours) == static_cast<int>(theirs));
    using enum TypeCode;
    for (const auto& [ours, theirs] : {std::pair{Int, kDLInt},
                                       {Unsigned, kDLUInt},
                                       {Float, kDLFloat},
                                       {Bfloat, kDLBfloat},
                                       {Bool, kDLBool},
                                       {Float8E4M3Fn, kDLFloat8_e4m3fn},
                                       {Float8E4M3Fnuz, kDLFloat8_e4m3fnuz},
                                       {Float8E5M2, kDLFloat8_e5m2},
                                       {Float8E5M2Fnuz, kDLFloat8_e5m2fnuz}})
        CHECK(static_cast<int>(ours) == static_cast<int>(theirs));

#define SAME_FIELD(Ours, ours, Theirs, theirs)                                                                         \
    CHECK((offsetof(Ours, ours) == offsetof(Theirs, theirs) && sizeof(Ours{}.ours) == sizeof(Theirs{}.theirs)))
    SAME_FIELD(Tensor, data, DLTensor, data);
    SAME_FIELD(Tensor, deviceType, DLTensor, device.device_type);
    SAME_FIELD(Tensor, deviceIndex, DLTensor, device.device_id);
    SAME_FIELD(Tensor, rank, DLTensor, ndim);
    SAME_FIELD(Tensor, code, DLTensor, dtype.code);
    SAME_FIELD(Tensor, bits, DLTensor, dtype.bits);
    SAME_FIELD(Tensor, lanes, DLTensor, dtype.lanes);
    SAME_FIELD(Tensor, shape, DLTensor, shape);
    SAME_FIELD(Tensor, strides, DLTensor, strides);
    SAME_FIELD(Tensor, byteOffset, DLTensor, byte_offset);
    SAME_FIELD(VersionedTensor, major, DLManagedTensorVersioned, version.major);
    SAME_FIELD(VersionedTensor, flags, DLManagedTensorVersioned, flags);
    SAME_FIELD(VersionedTensor, tensor, DLManagedTensorVersioned, dl_tensor);
    SAME_FIELD(ExchangeApi, major, DLPackExchangeAPI, header.version.major);
    SAME_FIELD(ExchangeApi, older, DLPackExchangeAPI, header.prev_api);
    SAME_FIELD(ExchangeApi, borrow, DLPackExchangeAPI, dltensor_from_py_object_no_sync);
    CHECK(offsetof(DLManagedTensor, dl_tensor) == 0);
#else
    test::skip("the header of DLPack 1.3 or later is not installed");
#endif
}
