// Functions that every target builds in the same way from its primitives. `V` is a scalar or a vector.

// piece: splat
template <int N, class T> INLINE Vec<T, N> splat(T x) { return Vec<T, N>(x); }

// piece: extract
template <int K, class T, int N> INLINE T extract(Vec<T, N> x) { return x[K]; }

// piece: pack
template <class T, class... Rest> INLINE Vec<T, 1 + sizeof...(Rest)> pack(T first, Rest... rest) {
    constexpr int N = 1 + sizeof...(Rest);
    const T lanes[] = {first, T(rest)...};
    RETURN_LANES(T, lanes[k]);
}

// piece: iota
template <int N> INLINE Vec<i32, N> iota() { RETURN_LANES(i32, k); }

// piece: bits_of
template <class V> INLINE auto bits_of(V x) { return bitcast<Unsigned<sizeof(Element<V>)>>(x); }

// piece: wrapping_add
template <class V> INLINE V wrapping_add(V a, V b) { return bitcast<Element<V>>(bits_of(a) + bits_of(b)); }

// piece: wrapping_sub
template <class V> INLINE V wrapping_sub(V a, V b) { return bitcast<Element<V>>(bits_of(a) - bits_of(b)); }

// piece: wrapping_mul
template <class V> INLINE V wrapping_mul(V a, V b) { return bitcast<Element<V>>(bits_of(a) * bits_of(b)); }

// piece: wrapping_neg
template <class V> INLINE V wrapping_neg(V x) { return bitcast<Element<V>>(0 - bits_of(x)); }

// piece: sign_bit
template <class T> constexpr Unsigned<sizeof(T)> sign_bit = u64(1) << (8 * sizeof(T) - 1);

// piece: abs
template <class V> INLINE V abs(V x) {
    using T = Element<V>;
    if constexpr (is_float<T>)
        return bitcast<T>(bits_of(x) & ~sign_bit<T>);
    else
        return greater(x, wrapping_neg(x));
}

// piece: copy_sign
template <class V> INLINE V copy_sign(V magnitude, V sign) {
    using T = Element<V>;
    return bitcast<T>((bits_of(magnitude) & ~sign_bit<T>) | (bits_of(sign) & sign_bit<T>));
}

// piece: minimum
// The two orders differ only for zeros and NaN, where joining their bits gives -0 and NaN.
template <class V> INLINE V minimum(V a, V b) {
    if constexpr (is_float<Element<V>>)
        return bitcast<Element<V>>(bits_of(lesser(a, b)) | bits_of(lesser(b, a)));
    else
        return lesser(a, b);
}

// piece: maximum
// As `minimum`, but the sign is kept only where both orders have it, so that +0 is above -0.
template <class V> INLINE V maximum(V a, V b) {
    using T = Element<V>;
    if constexpr (is_float<T>) {
        const auto one = bits_of(greater(a, b)), other = bits_of(greater(b, a));
        return bitcast<T>(((one ^ other) & ~sign_bit<T>) | (one & other));
    } else {
        return greater(a, b);
    }
}

// piece: shift_left
template <class V> INLINE V shift_left(V x, V count) {
    constexpr int last = 8 * sizeof(Element<V>) - 1;
    return select((count & ~last) == 0, bitcast<Element<V>>(bits_of(x) << bits_of(count & last)), V(0));
}

// piece: shift_right
template <class V> INLINE V shift_right(V x, V count) {
    return x >> bitcast<Element<V>>(lesser(bits_of(count), bits_of(V(8 * sizeof(Element<V>) - 1))));
}

// piece: floor_div
template <class V> INLINE V floor_div(V a, V b) {
    if constexpr (is_float<Element<V>>) {
        const V rest = fmod(a, b), exact = (a - rest) / b;
        const V whole = select((rest != 0) & ((rest < 0) ^ (b < 0)), exact - 1, exact), below = floor(whole);
        const V nearest = select(whole - below > 0.5f, below + 1, below);
        return select(b == 0, a / b, select(whole == 0, copy_sign(V(0), a / b), nearest));
    } else {
        const auto would_trap = (b == 0) | (b == -1);
        const V divisor = select(would_trap, V(1), b), rest = a % divisor;
        const V floored = a / divisor - select((rest != 0) & ((rest ^ divisor) < 0), V(1), V(0));
        return select(would_trap, wrapping_mul(a, b), floored);
    }
}

// piece: mod
template <class V> INLINE V mod(V a, V b) {
    V rest;
    if constexpr (is_float<Element<V>>)
        rest = fmod(a, b);
    else
        rest = a % select((b == 0) | (b == -1), V(1), b);
    const auto crosses = (rest != 0) & ((rest < 0) ^ (b < 0));
    return select(crosses, rest + select(crosses, b, V(0)), rest);
}

// piece: pow integer_pow
template <class T> INLINE T integer_pow(T base, T exponent) {
    if (exponent < 0)
        return base != 1 && base != -1 ? 0 : exponent % 2 == 0 ? 1 : base;
    T result = 1;
    for (; exponent != 0; exponent /= 2, base = wrapping_mul(base, base))
        result = exponent % 2 == 0 ? result : wrapping_mul(result, base);
    return result;
}
INLINE i32 pow(i32 a, i32 b) { return integer_pow(a, b); }
INLINE i64 pow(i64 a, i64 b) { return integer_pow(a, b); }
template <int N> INLINE Vec<i32, N> pow(Vec<i32, N> a, Vec<i32, N> b) { RETURN_LANES(i32, pow(a[k], b[k])); }
template <int N> INLINE Vec<i64, N> pow(Vec<i64, N> a, Vec<i64, N> b) { RETURN_LANES(i64, pow(a[k], b[k])); }
