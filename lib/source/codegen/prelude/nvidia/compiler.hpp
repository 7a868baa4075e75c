// NVRTC and nvcc.

// piece: INLINE
#define INLINE __device__ __forceinline__

// piece: KERNEL
#define KERNEL(size) extern "C" __global__ __launch_bounds__(size) void

// piece: PARAMETER
// Lets a kernel take the address of its arguments without a private copy of them.
#define PARAMETER(T) const __grid_constant__ T

// piece: Words2 Words4
using Words2 = ::uint2;
using Words4 = ::uint4;

// piece: COPY_BYTES
#define COPY_BYTES ::memcpy

// piece: LARGE_KERNEL
// Told that one workgroup is enough, the compiler spills nothing to make room for more.
#define LARGE_KERNEL(size) extern "C" __global__ __launch_bounds__(size, 1) void
