// NVIDIA's own instructions.

// piece: workgroup
INLINE i64 workgroup() { return blockIdx.x; }

// piece: workgroups
INLINE i64 workgroups() { return gridDim.x; }

// piece: workitem
INLINE i32 workitem() { return threadIdx.x; }

// piece: opaque
// The same number, of which the compiler knows nothing.
INLINE i32 opaque(i32 x) {
    asm volatile("" : "+r"(x));
    return x;
}

// piece: barrier
INLINE void barrier() { __syncthreads(); }

// piece: fence
INLINE void fence() { __threadfence(); }

// piece: atomic_add
INLINE i64 atomic_add(i64* p, i64 x) { return atomicAdd(reinterpret_cast<u64*>(p), u64(x)); }
template <class T> INLINE T atomic_add(T* p, NotDeduced<T> x) { return atomicAdd(p, x); }

// piece: read_past_cache
template <class T> INLINE T read_past_cache(const T* p) { return *static_cast<const volatile T*>(p); }

// piece: stream
template <class T> INLINE void stream(T* p, T x) { __stcs(p, x); }

// piece: prefetch
INLINE void prefetch(const void* p) { asm volatile("prefetch.L2 [%0];" : : "l"(p)); }

// piece: global_pointer
// Tells the compiler which memory an address is in, which spares it the slower generic instructions.
template <class T> INLINE T* global_pointer(i64 address) {
    // A plain cast is folded away with the hint, and __cvta_global_to_generic makes NVRTC 13 hang on some loops.
    char* p;
    asm("mov.b64 %0, %1;" : "=l"(p) : "l"(address));
    __builtin_assume(__isGlobal(p));
    return reinterpret_cast<T*>(p);
}

// piece: shuffle_xor
template <class T> INLINE T shuffle_xor(T x, i32 mask) { return __shfl_xor_sync(0xffffffff, x, mask); }

// piece: uniform
template <class T> INLINE T uniform(T x) { return x; }

// replace: decode if f16
INLINE f32 decode(f16, f16 x) {
    f32 result;
    asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"(x.bits));
    return result;
}
template <int N> INLINE Vec<f32, N> decode(f16 from, Vec<f16, N> x) { RETURN_LANES(f32, decode(from, x[k])); }

// replace: extract
// Named as halves of a word, 16-bit lanes are regrouped by one instruction a word; as shifts and masks, by two.
template <int K, class T, int N> INLINE T extract(Vec<T, N> x) {
    if constexpr (sizeof(T) == 2) {
        u16 halves[2];
        asm("mov.b32 {%0, %1}, %2;" : "=h"(halves[0]), "=h"(halves[1]) : "r"(x.words[K / 2]));
        return bitcast<T>(halves[K % 2]);
    } else {
        return x[K];
    }
}

// replace: pack
template <class T, class... Rest> INLINE Vec<T, 1 + sizeof...(Rest)> pack(T first, Rest... rest) {
    constexpr int N = 1 + sizeof...(Rest);
    const T lanes[] = {first, T(rest)...};
    if constexpr (sizeof(T) == 2 && N % 2 == 0) {
        Vec<T, N> result;
        UNROLL for (int k = 0; k < N; k += 2) {
            asm("mov.b32 %0, {%1, %2};"
                : "=r"(result.words[k / 2])
                : "h"(bitcast<u16>(lanes[k])), "h"(bitcast<u16>(lanes[k + 1])));
        }
        return result;
    } else {
        RETURN_LANES(T, lanes[k]);
    }
}
