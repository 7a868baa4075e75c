// The commonest functions are inline: a call would cost every live vector register.

// piece: polynomial
template <class V, class T> INLINE V polynomial(V, T constant) { return V(constant); }
template <class V, class T, class... Higher> INLINE V polynomial(V x, T constant, Higher... higher) {
    return fma(polynomial(x, higher...), x, V(constant));
}

// piece: times_power_of_two
#if REGISTER_BYTES == 64
template <class T, int N> INLINE Vec<T, N> times_power_of_two(Vec<T, N> x, Vec<T, N> n) {
    if constexpr (is_wide<T, N>)
        return from_halves(times_power_of_two(x.v.low, n.v.low), times_power_of_two(x.v.high, n.v.high));
    else if constexpr (is_same<T, f32>)
        asm("vscalefps %2, %1, %0" : "=v"(x.v) : "v"(x.v), "v"(n.v));
    else
        asm("vscalefpd %2, %1, %0" : "=v"(x.v) : "v"(x.v), "v"(n.v));
    return x;
}
template <class T> INLINE T times_power_of_two(T x, T n) { return times_power_of_two(Vec<T, 2>(x), Vec<T, 2>(n))[0]; }
#endif

// replace: exp
// exp(x) = 2^n exp(r), with |r| <= log(2) / 2.
template <class V> INLINE V exp(V x) {
    using T = Element<V>;
    constexpr bool single = is_same<T, f32>;
    // At the lower bound both factors of 2^n are zero, so -inf costs no slow underflow.
    x = lesser(V(single ? 89 : 710), greater(V(single ? -176 : -1418), x));
    // The sum's lowest bits are n and twice the exponent's bias.
    constexpr T rounder = single ? 0x1.8p23 + 254 : 0x1.8p52 + 2046;
    const V sum = fma(x, V(T(0x1.71547652b82fep0)), V(rounder)), n = sum - rounder;
    V power;
    if constexpr (single) {
        const V r = fma(n, V(-0x1.7f7d1cp-20f), fma(n, V(-0x1.62e4p-1f), x));
        power =
            polynomial(r, 1.0f, 1.0f, 0x1.fffffcp-2f, 0x1.555492p-3f, 0x1.5558f2p-5f, 0x1.123a0ap-7f, 0x1.6a23fp-10f);
    } else {
        const V r = fma(n, V(-0x1.a39ef35793c76p-33), fma(n, V(-0x1.62e42feep-1), x));
        // The even and the odd terms are two short chains in place of a long one.
        const V square = r * r;
        const V even = polynomial(square, 1.0 / 2, 1.0 / 24, 1.0 / 720, 1.0 / 40320, 1.0 / 3628800, 1.0 / 479001600);
        const V odd =
            polynomial(square, 1.0 / 6, 1.0 / 120, 1.0 / 5040, 1.0 / 362880, 1.0 / 39916800, 1.0 / 6227020800);
        power = fma(fma(odd, r, even), square, r) + 1.0;
    }
#if REGISTER_BYTES == 64
    return times_power_of_two(power, n);
#else
    // 2^n in two factors, which are normal even where the result is not.
    constexpr int mantissa = single ? 23 : 52;
    const auto half = bits_of(sum) >> 1, rest = bits_of(sum) - half;
    return power * bitcast<T>(half << mantissa) * bitcast<T>(rest << mantissa);
#endif
}

// replace: erf
namespace library {
LIBRARY_FUNCTION(erf)
}
// Near 0 a polynomial, and further out 1 - 2^p for another, p. All are minimax fits.
template <class V> INLINE V erf(V x) {
    if constexpr (is_same<Element<V>, f32>) {
        const V t = lesser(V(4), abs(x));
        const V near = polynomial(x * x, 0x1.06eba6p-3f, -0x1.8126fap-2f, 0x1.ce1dd2p-4f, -0x1.b6bedap-6f,
                                  0x1.487698p-8f, -0x1.3f4e9ap-11f);
        const V slope = polynomial(t, -0x1.a0cb82p+0f, -0x1.d59308p-1f, -0x1.37095ap-3f, 0x1.0e9676p-5f,
                                   -0x1.301c8ap-8f, 0x1.43f7f2p-12f);
        // The sum's lowest bits are the whole part of p, with an exponent's bias.
        constexpr f32 rounder = 0x1.8p23f + 127;
        const V sum = fma(slope, t, V(rounder));
        const V power = polynomial(fma(slope, t, rounder - sum), -0x1.000002p+0f, -0x1.62e428p-1f, -0x1.ebf918p-3f,
                                   -0x1.c6b6e6p-5f, -0x1.3d0c64p-7f, -0x1.5c090cp-10f);
        const V far = fma(power, bitcast<f32>(bits_of(sum) << 23), V(1));
        return select(V(0.9f) < t, copy_sign(far, x), fma(near, x, x));
    } else {
        return library::erf(x);
    }
}
