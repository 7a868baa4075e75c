// What the compilers of real GPUs share.

// piece: FROM_C FROM_C_F32
#define FROM_C(name) ::name
#define FROM_C_F32(name) ::name##f

// piece: UNROLL
#define UNROLL _Pragma("unroll")

// piece: SHARED
#define SHARED(T, name, count) __shared__ __attribute__((aligned(16))) T name[count]
