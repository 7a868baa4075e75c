// The host compiler, standing in for a GPU's.

// piece: INLINE
#define INLINE inline

// piece: UNROLL
#define UNROLL

// piece: FROM_C FROM_C_F32
#define FROM_C(name) __builtin_##name
#define FROM_C_F32(name) __builtin_##name##f

// piece: KERNEL
#define KERNEL(size) static void

// piece: PARAMETER
#define PARAMETER(T) const T

// piece: emulator tileroll_connect
static const Emulator* emulator;
extern "C" void tileroll_connect(const Emulator* calls) { emulator = calls; }

// piece: EXPORT_KERNEL
#define EXPORT_KERNEL(name, Arguments, ...)                                                                            \
    extern "C" void tileroll_run_##name(const Arguments* arguments) {                                                  \
        static_cast<void>(emulator);                                                                                   \
        name(*arguments);                                                                                              \
    }

// piece: SHARED
#define SHARED(T, name, count)                                                                                         \
    static char name##_site;                                                                                           \
    T* const name = static_cast<T*>(emulator->shared(&name##_site, (count) * sizeof(T)))

// piece: COPY_BYTES
#define COPY_BYTES __builtin_memcpy

// piece: LARGE_KERNEL
#define LARGE_KERNEL KERNEL

// piece: DYNAMIC_SHARED
#define DYNAMIC_SHARED SHARED
