// What the host compiler offers. Instructions are named in `asm`, where one line serves every register width and both
// g++ and clang, and needs no slow header. Every such use has a portable twin.

// piece: NOINLINE
#define NOINLINE __attribute__((noinline))

// piece: INLINE
#define INLINE inline __attribute__((always_inline))

// piece: REGISTER_BYTES
#if VECTOR_BYTES >= 64 && defined(__AVX512BW__) && defined(__AVX512DQ__) && defined(__AVX512VL__)
#define REGISTER_BYTES 64
#elif VECTOR_BYTES >= 32 && defined(__AVX2__)
#define REGISTER_BYTES 32
#else
#define REGISTER_BYTES 16
#endif

// piece: SIMD
// The constraint for any vector register: AVX-512 has sixteen more.
#if REGISTER_BYTES == 64
#define SIMD "v"
#else
#define SIMD "x"
#endif

// piece: SIMD_OR_MEMORY
// Given the choice, clang takes memory even for a value that is in a register.
#ifdef __clang__
#define SIMD_OR_MEMORY SIMD
#else
#define SIMD_OR_MEMORY SIMD "m"
#endif

// piece: SHARED
#define SHARED(T, name, count) alignas(64) T name[count]

// piece: COPY_BYTES
#define COPY_BYTES __builtin_memcpy
