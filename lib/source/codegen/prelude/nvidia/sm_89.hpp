// From sm_89 on.

// piece: CONVERTS_FLOAT8
// CUDA 12.0 has these instructions only from sm_90 on.
#define CONVERTS_FLOAT8 (__CUDA_ARCH__ >= 900 || __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1201)

// replace: encode if f8e4m3
#if CONVERTS_FLOAT8
INLINE u16 encode_pair(f8e4m3, f32 low, f32 high) {
    u16 pair;
    asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(high), "f"(low));
    return pair;
}
template <class V> INLINE auto encode(f8e4m3 to, V x) { return encode_in_pairs(to, x); }
#else
template <class V> INLINE auto encode(f8e4m3, V x) { return encode_in_software<f8e4m3>(x); }
#endif

// replace: decode if f8e4m3
#if CONVERTS_FLOAT8
INLINE Vec<f32, 2> decode_pair(f8e4m3, u16 pair) {
    Vec<f16, 2> halves;
    asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(halves.words[0]) : "h"(pair));
    return decode(f16{}, halves);
}
template <class V> INLINE auto decode(f8e4m3, V x) { return decode_in_pairs(x); }
#else
template <class V> INLINE auto decode(f8e4m3, V x) { return decode_in_software(x); }
#endif

// replace: encode if f8e5m2
#if CONVERTS_FLOAT8
INLINE u16 encode_pair(f8e5m2, f32 low, f32 high) {
    u16 pair;
    asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(high), "f"(low));
    return pair;
}
template <class V> INLINE auto encode(f8e5m2 to, V x) { return encode_in_pairs(to, x); }
#else
template <class V> INLINE auto encode(f8e5m2, V x) { return encode_in_software<f8e5m2>(x); }
#endif

// replace: decode if f8e5m2
#if CONVERTS_FLOAT8
INLINE Vec<f32, 2> decode_pair(f8e5m2, u16 pair) {
    Vec<f16, 2> halves;
    asm("cvt.rn.f16x2.e5m2x2 %0, %1;" : "=r"(halves.words[0]) : "h"(pair));
    return decode(f16{}, halves);
}
template <class V> INLINE auto decode(f8e5m2, V x) { return decode_in_pairs(x); }
#else
template <class V> INLINE auto decode(f8e5m2, V x) { return decode_in_software(x); }
#endif
