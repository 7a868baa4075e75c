// Casts by the language's rules. Each narrow float has an `encode` from f32 and a `decode` to f32, which a target
// replaces where it has an instruction that gives the same result.

// piece: saturate
// Float to integer: truncates and saturates, and NaN gives 0.
template <class To, class V> INLINE Like<To, V> saturate(V x) {
    using Whole = Pick<sizeof(To) == 8, i64, i32>;
    using W = Like<Whole, V>;
    constexpr Whole highest = is_same<To, u8> ? 255 : Whole(sign_bit<To> - 1);
    constexpr Whole lowest = is_same<To, u8> ? 0 : -highest - 1;
    const V bounded = greater(select(x == x, x, V(0)), V(Element<V>(lowest)));
    if constexpr (sizeof(To) < sizeof(Element<V>)) {
        return convert<To>(convert<Whole>(lesser(bounded, V(Element<V>(highest)))));
    } else {
        const auto fits = bounded < -Element<V>(lowest);
        return convert<To>(select(fits, convert<Whole>(select(fits, bounded, V(0))), W(highest)));
    }
}

// piece: cast
template <class To, class V> INLINE Like<To, V> cast(V x) {
    using From = Element<V>;
    if constexpr (is_same<To, From>)
        return x;
    else if constexpr (is_narrow_float<From>)
        return cast<To>(decode(From{}, x));
    else if constexpr (is_narrow_float<To>)
        return encode(To{}, cast<f32>(x));
    else if constexpr (is_same<To, bool>)
        return x != From(0);
    else if constexpr (is_same<From, bool>)
        return select(x, Like<To, V>(To(1)), Like<To, V>(To(0)));
    else if constexpr (is_float<From> && !is_float<To>)
        return saturate<To>(x);
    else
        return convert<To>(x);
}

// piece: infinity
template <class T> INLINE T infinity() {
    if constexpr (is_narrow_float<T>)
        return encode(T{}, bitcast<f32>(0x7f800000));
    else
        return bitcast<f32>(0x7f800000);
}

// piece: not_a_number
template <class T> INLINE T not_a_number() {
    if constexpr (is_narrow_float<T>)
        return encode(T{}, bitcast<f32>(0x7fc00000));
    else
        return bitcast<f32>(0x7fc00000);
}

// piece: binade
// The bits of the power of two at or below `magnitude`, but at least those of the least normal `To`.
template <class To, class V> INLINE Like<i32, V> binade(V magnitude) {
    return greater(bitcast<i32>(magnitude) & 0x7f800000, Like<i32, V>((128 - To::exponent_bias) << 23));
}

// piece: encode_in_software
template <class To, class V> INLINE Like<To, V> encode_in_software(V x) {
    using I = Like<i32, V>;
    constexpr int dropped = 23 - To::mantissa_bits, sign = sign_bit<To>;
    // The 8-bit floats saturate. For f16, the code of 65536 is that of infinity.
    const V magnitude = lesser(abs(x), V(sizeof(To) == 1 ? To::largest_finite : 65536.0f));
    // In a sum with a large enough power of two, the hardware rounds the mantissa and leaves it in the lowest bits.
    // The exponent's code waits for it there.
    constexpr int least = (128 - To::exponent_bias) << 23;
    const I power = binade<To>(magnitude);
    const I code =
        bitcast<i32>(magnitude + bitcast<f32>(power + (power >> dropped) + ((dropped << 23) - (least >> dropped))));
    const I with_sign = code | ((bitcast<i32>(x) >> (32 - 8 * sizeof(To))) & sign);
    I result = select(x == x, with_sign, I(sign - 1));
    if constexpr (To::special_codes == Specials::NegativeZero)
        result = select(x == x, select((code & 0xff) == 0, code, with_sign), I(sign));
    return bitcast<To>(convert<Unsigned<sizeof(To)>>(result));
}

// piece: decode_in_software
template <class V> INLINE Like<f32, V> decode_in_software(V x) {
    using From = Element<V>;
    using I = Like<i32, V>;
    constexpr int sign = sign_bit<From>, rebias = (127 - From::exponent_bias) << 23;
    const I code = convert<i32>(bitcast<Signed<sizeof(From)>>(x)), magnitude = code & (sign - 1);
    // A subnormal has no leading 1: taking that away lowers the value only where the exponent field is 0.
    const auto normal = bitcast<f32>((magnitude << (23 - From::mantissa_bits)) + rebias);
    const I finite = bitcast<i32>(lesser(normal, normal + normal - bitcast<f32>(rebias + (1 << 23))));
    I special;
    if constexpr (From::special_codes == Specials::Ieee)
        special = select(magnitude >= sign - (1 << From::mantissa_bits), I(0x7f800000), I(0));
    else
        special = select(From::special_codes == Specials::Highest ? magnitude == sign - 1 : code == -sign, I(-1), I(0));
    return bitcast<f32>(finite | special | (code & ~0x7fffffff));
}

// piece: encode if bf16
template <class V> INLINE Like<bf16, V> encode(bf16, V x) {
    const auto bits = bitcast<u32>(x);
    const auto rounded = (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
    return bitcast<bf16>(convert<u16>(select(x == x, rounded, Like<u32, V>(0x7fc0))));
}

// piece: decode if bf16
template <class V> INLINE Like<f32, V> decode(bf16, V x) { return bitcast<f32>(convert<u32>(bitcast<u16>(x)) << 16); }

// piece: encode if f16
template <class V> INLINE auto encode(f16, V x) { return encode_in_software<f16>(x); }

// piece: decode if f16
template <class V> INLINE auto decode(f16, V x) { return decode_in_software(x); }

// piece: encode if f8e4m3
template <class V> INLINE auto encode(f8e4m3, V x) { return encode_in_software<f8e4m3>(x); }

// piece: decode if f8e4m3
template <class V> INLINE auto decode(f8e4m3, V x) { return decode_in_software(x); }

// piece: encode if f8e5m2
template <class V> INLINE auto encode(f8e5m2, V x) { return encode_in_software<f8e5m2>(x); }

// piece: decode if f8e5m2
template <class V> INLINE auto decode(f8e5m2, V x) { return decode_in_software(x); }

// piece: encode if f8e4m3fnuz
template <class V> INLINE auto encode(f8e4m3fnuz, V x) { return encode_in_software<f8e4m3fnuz>(x); }

// piece: decode if f8e4m3fnuz
template <class V> INLINE auto decode(f8e4m3fnuz, V x) { return decode_in_software(x); }

// piece: encode if f8e5m2fnuz
template <class V> INLINE auto encode(f8e5m2fnuz, V x) { return encode_in_software<f8e5m2fnuz>(x); }

// piece: decode if f8e5m2fnuz
template <class V> INLINE auto decode(f8e5m2fnuz, V x) { return decode_in_software(x); }

// piece: round_stochastic
// Moves away from zero when the top 24 random bits are below the fraction of the gap that `x` has covered.
template <class To, class V> INLINE Like<To, V> round_stochastic(V x, Like<i32, V> random) {
    const auto in_range = abs(x) <= To::largest_finite;
    if constexpr (To::exponent_bias == 127) {
        const V rounded = bitcast<f32>((bitcast<u32>(x) + (~bitcast<u32>(random) >> 16)) & 0xffff0000);
        return encode(To{}, select(in_range, rounded, x));
    } else {
        const V magnitude = select(in_range, abs(x), V(0));
        const auto gap = binade<To>(magnitude) - (To::mantissa_bits << 23);
        const V gaps = magnitude * bitcast<f32>((254 << 23) - gap), below = convert<f32>(convert<i32>(gaps));
        const auto away = bitcast<i32>(bitcast<u32>(random) >> 8) < convert<i32>((gaps - below) * 0x1p24f);
        const V rounded = select(away, below + 1.0f, below) * bitcast<f32>(gap);
        return encode(To{}, select(in_range, copy_sign(rounded, x), x));
    }
}
