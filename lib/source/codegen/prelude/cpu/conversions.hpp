// Conversions for which x86 has an instruction, or a vector a shorter way.

// replace: encode if f16
#if REGISTER_BYTES >= 32 && defined(__F16C__)
template <int N> INLINE Vec<f16, N> encode(f16, Vec<f32, N> x) {
    if constexpr (is_wide<f32, N>) {
        return lanes_from<0>(encode(f16{}, x.v.low), encode(f16{}, x.v.high), UpTo<N>{});
    } else {
        Register<f16, N> result;
        asm("vcvtps2ph $0, %1, %0" : "=" SIMD(result) : SIMD(x.v));
        return result;
    }
}
INLINE f16 encode(f16, f32 x) { return encode(f16{}, Vec<f32, 4>(x))[0]; }
#else
template <class V> INLINE auto encode(f16, V x) { return encode_in_software<f16>(x); }
#endif

// replace: decode if f16
#if REGISTER_BYTES >= 32 && defined(__F16C__)
template <int N> INLINE Vec<f32, N> decode(f16, Vec<f16, N> x) {
    if constexpr (is_wide<f32, N>) {
        return from_halves(decode(f16{}, lanes_from<0>(x, x, UpTo<N / 2>{})),
                           decode(f16{}, lanes_from<N / 2>(x, x, UpTo<N / 2>{})));
    } else {
        Register<f32, N> result;
        asm("vcvtph2ps %1, %0" : "=" SIMD(result) : SIMD(x.v));
        return result;
    }
}
INLINE f32 decode(f16, f16 x) { return decode(f16{}, Vec<f16, 4>(x))[0]; }
#else
template <class V> INLINE auto decode(f16, V x) { return decode_in_software(x); }
#endif

// replace: decode if f8e5m2
// It is the upper byte of an f16.
template <class V> INLINE auto decode(f8e5m2, V x) {
    return decode(f16{}, bitcast<f16>(convert<u16>(convert<i32>(bitcast<u8>(x)) << 8)));
}

// piece: rounded_to_top
// The nearest bf16 in the upper half of each word. A NaN's all-ones mask is itself a NaN, which saves a blend.
template <int N> INLINE Vec<u32, N> rounded_to_top(Vec<f32, N> x) {
    const auto bits = bitcast<u32>(x);
    return (bits + 0x7fff + ((bits >> 16) & 1)) | bitcast<u32>(x.differs(x));
}

// replace: encode if bf16
template <class V> INLINE Like<bf16, V> encode(bf16, V x) {
    const auto bits = bitcast<u32>(x);
    return bitcast<bf16>(convert<u16>(select(x == x, bits + 0x7fff + ((bits >> 16) & 1), Like<u32, V>(-1)) >> 16));
}
#if REGISTER_BYTES == 32
// Two registers take one pack and one shuffle.
INLINE Vec<bf16, 16> encode(bf16, Vec<f32, 16> x) {
    const Vec<u32, 16> words = rounded_to_top(x) >> 16;
    Register<bf16, 16> result;
    asm("vpackusdw %2, %1, %0\n\tvpermq $0xd8, %0, %0" : "=x"(result) : "x"(words.v.low.v), "x"(words.v.high.v));
    return result;
}
#endif

// replace: decode if bf16
template <class V> INLINE Like<f32, V> decode(bf16, V x) { return bitcast<f32>(convert<u32>(bitcast<u16>(x)) << 16); }
#if REGISTER_BYTES == 32
INLINE Vec<f32, 16> decode(bf16, Vec<bf16, 16> x) {
    const auto quarters = Register<u64, 4>(x.v);
    const auto spread = Register<u16, 16>(__builtin_shufflevector(quarters, quarters, 0, 2, 1, 3));
    const Register<u16, 16> zero{};
    const auto low = __builtin_shufflevector(zero, spread, 0, 16, 1, 17, 2, 18, 3, 19, 8, 24, 9, 25, 10, 26, 11, 27);
    const auto high = __builtin_shufflevector(zero, spread, 4, 20, 5, 21, 6, 22, 7, 23, 12, 28, 13, 29, 14, 30, 15, 31);
    return from_halves<f32, 8>(Register<f32, 8>(low), Register<f32, 8>(high));
}
#endif

// piece: pairs_of
// Neighbouring lanes as the halves of one word.
template <int N> INLINE Vec<u32, N / 2> pairs_of(Vec<bf16, N> x) {
    if constexpr (is_wide<bf16, N>)
        return from_halves(pairs_of(x.v.low), pairs_of(x.v.high));
    else
        return Register<u32, N / 2>(x.v);
}

// piece: from_pairs
template <int N> INLINE Vec<bf16, 2 * N> from_pairs(Vec<u32, N> x) {
    if constexpr (is_wide<u32, N>)
        return from_halves(from_pairs(x.v.low), from_pairs(x.v.high));
    else
        return Register<bf16, 2 * N>(x.v);
}

// piece: widen_dealt
// Gives the even lanes and then the odd ones, which takes no shuffle.
template <int N> INLINE Vec<f32, N> widen_dealt(Vec<bf16, N> x) {
    return bitcast<f32>(from_halves(pairs_of(x) << 16, pairs_of(x) & 0xffff0000));
}

// piece: narrow_dealt
template <int N> INLINE Vec<bf16, N> narrow_dealt(Vec<f32, N> x) {
    return from_pairs((rounded_to_top(x.v.low) >> 16) | (rounded_to_top(x.v.high) & 0xffff0000));
}

// piece: round_to_bf16
template <int N> INLINE Vec<f32, N> round_to_bf16(Vec<f32, N> x) {
    return bitcast<f32>(rounded_to_top(x) & 0xffff0000);
}
