// hipRTC and hipcc. Only the compiler's builtins are used, as hipcc declares little else without a header.

// piece: INLINE
#define INLINE __device__ inline __attribute__((always_inline))

// piece: KERNEL
#define KERNEL(size) extern "C" __global__ __attribute__((amdgpu_flat_work_group_size(1, size))) void

// piece: PARAMETER
#define PARAMETER(T) const T

// piece: Words2 Words4
typedef unsigned Words2 __attribute__((ext_vector_type(2), may_alias));
typedef unsigned Words4 __attribute__((ext_vector_type(4), may_alias));

// piece: COPY_BYTES
#define COPY_BYTES __builtin_memcpy

// piece: LARGE_KERNEL
#define LARGE_KERNEL KERNEL
