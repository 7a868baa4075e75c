// The parts of DLPack 1.3's ABI that reading a tensor needs. Distributions' copies of dlpack.h are too old for it.
#pragma once

#include <cstdint>

namespace tileroll::python::dlpack {

constexpr std::uint32_t majorVersion = 1;
constexpr std::uint64_t readOnlyFlag = 1, copiedFlag = 2;

// NOLINTNEXTLINE(performance-enum-size)
enum class DeviceType : std::int32_t {
    Cpu = 1,
    Cuda = 2,
    CudaHost = 3,
    Rocm = 10,
    RocmHost = 11,
    CudaManaged = 13,
    OneApi = 14
};

enum class TypeCode : std::uint8_t {
    Int = 0,
    Unsigned = 1,
    Float = 2,
    Bfloat = 4,
    Bool = 6,
    Float8E4M3Fn = 10,
    Float8E4M3Fnuz = 11,
    Float8E5M2 = 12,
    Float8E5M2Fnuz = 13,
};

/// Also the start of what a capsule named "dltensor" holds.
struct Tensor {
    void* data;
    DeviceType deviceType;
    std::int32_t deviceIndex;
    std::int32_t rank;
    TypeCode code;
    std::uint8_t bits;
    std::uint16_t lanes;
    const std::int64_t* shape;
    /// Null for row-major, before version 1.2.
    const std::int64_t* strides;
    std::uint64_t byteOffset;
};

/// What a capsule named "dltensor_versioned" holds.
struct VersionedTensor {
    std::uint32_t major, minor;
    void* context;
    void (*deleter)(VersionedTensor*);
    std::uint64_t flags;
    Tensor tensor;
};

/// What a type's `__dlpack_c_exchange_api__` holds, up to the one function that we call.
struct ExchangeApi {
    std::uint32_t major, minor;
    const ExchangeApi* older;
    void (*managedTensorFunctions[3])();
    /// May be null. The result lasts until Python code runs; a failure sets a Python exception.
    int (*borrow)(void* object, Tensor* result);
};

} // namespace tileroll::python::dlpack
