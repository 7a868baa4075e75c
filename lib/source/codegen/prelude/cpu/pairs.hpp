// Words of two 16-bit values, and the instructions that multiply them.

// piece: as_pairs
// Neighbouring lanes make a word, or else a lane of each vector.
template <class T, int N> INLINE Vec<i32, N / 2> as_pairs(Vec<T, N> x) {
    Vec<i32, N / 2> words;
    COPY_BYTES(&words, &x, sizeof(words));
    return words;
}
template <class T, int N> INLINE Vec<i32, N> as_pairs(Vec<T, N> low, Vec<T, N> high) {
    return convert<i32>(bitcast<u16>(low)) | convert<i32>(bitcast<u16>(high)) << 16;
}

// piece: rounded_pairs interleave_halves
#if REGISTER_BYTES == 64 && defined(__AVX512BF16__)
template <int... K> INLINE Register<u16, 32> interleave_halves(Register<u16, 32> x, Sequence<K...>) {
    return __builtin_shufflevector(x, x, (K / 2 + K % 2 * 16)...);
}
INLINE Vec<i32, 16> rounded_pairs(Vec<f32, 16> low, Vec<f32, 16> high) {
    Register<u16, 32> halves;
    asm("vcvtne2ps2bf16 %2, %1, %0" : "=v"(halves) : "v"(high.v), "v"(low.v));
    return Register<i32, 16>(interleave_halves(halves, UpTo<32>{}));
}
#else
template <int N> INLINE Vec<i32, N> rounded_pairs(Vec<f32, N> low, Vec<f32, N> high) {
    return bitcast<i32>(rounded_to_top(low) >> 16 | (rounded_to_top(high) & 0xffff0000));
}
#endif

// piece: dot_of_pairs
// Of bf16 for f32 sums, and of i16 for i32 sums. The bf16 instruction takes subnormals for zero.
template <class T, int N> INLINE Vec<T, N> dot_of_pairs(Vec<i32, N> a, Vec<i32, N> b, Vec<T, N> sums) {
    if constexpr (is_wide<T, N>) {
        return from_halves(dot_of_pairs(a.v.low, b.v.low, sums.v.low), dot_of_pairs(a.v.high, b.v.high, sums.v.high));
    } else if constexpr (is_same<T, f32>) {
#if REGISTER_BYTES == 64 && defined(__AVX512BF16__)
        asm("vdpbf16ps %2, %1, %0" : "+v"(sums.v) : "v"(a.v), "v"(b.v));
        return sums;
#else
        return fma(bitcast<f32>(a << 16), bitcast<f32>(b << 16),
                   fma(bitcast<f32>(a & -65536), bitcast<f32>(b & -65536), sums));
#endif
    } else {
#if REGISTER_BYTES == 64 && defined(__AVX512VNNI__)
        asm("vpdpwssd %2, %1, %0" : "+v"(sums.v) : "v"(a.v), "v"(b.v));
        return sums;
#elif REGISTER_BYTES >= 32
        asm("vpmaddwd %2, %1, %0" : "=" SIMD(a.v) : SIMD(a.v), SIMD(b.v));
        return wrapping_add(sums, a);
#else
        return wrapping_add(sums, wrapping_add((a << 16 >> 16) * (b << 16 >> 16), (a >> 16) * (b >> 16)));
#endif
    }
}
