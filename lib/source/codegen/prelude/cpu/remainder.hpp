// The C library takes a remainder a bit at a time.

// piece: fmod
template <class T, int N> INLINE Vec<T, N> fmod(Vec<T, N> a, Vec<T, N> b) {
#if REGISTER_BYTES >= 32 && defined(__FMA__)
    // While the quotient has a bit for its halves, its whole part is right or one too large, and the rest is exact.
    constexpr T largest = sizeof(T) == 4 ? 0x1p23 : 0x1p52;
    const Vec<T, N> dividend = abs(a), divisor = abs(b), quotient = trunc(dividend / divisor);
    const Vec<T, N> rest = fma(-quotient, divisor, dividend);
    const auto is_exact = (quotient < largest) & (rest == rest);
    if (__builtin_expect(
            fold_lanes(is_exact.lanes, [](auto x, auto y) __attribute__((always_inline)) { return x & y; }), 1))
        return copy_sign(select(rest < 0, rest + divisor, rest), a);
#endif
    RETURN_LANES(T, fmod(a[k], b[k]));
}
