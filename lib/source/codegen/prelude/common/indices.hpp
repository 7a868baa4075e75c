// Arithmetic on indices, which are i32 or i64.

// piece: index_min
template <class A, class B> INLINE auto index_min(A a, B b) { return a < b ? a : b; }

// piece: index_max
template <class A, class B> INLINE auto index_max(A a, B b) { return a > b ? a : b; }

// piece: index_floor_div
// The divisor of an index is never negative, and one of 0 gives 0.
INLINE i64 index_floor_div(i64 a, i64 b) { return b == 0 ? 0 : a / b - (a % b < 0); }

// piece: index_mod
INLINE i64 index_mod(i64 a, i64 b) { return b == 0 ? 0 : a % b + (a % b < 0 ? b : 0); }

// piece: divide
// n / d for n >= 0, given shift = ceil(log2(d)) and reciprocal = ceil(2^(width - 1 + shift) / d).
template <class I> INLINE i32 divide(I n, i32 reciprocal, int shift) {
    return i32(u32(u64(2 * u32(n)) * u32(reciprocal) >> 32) >> shift);
}
template <class I> INLINE i64 divide(I n, i64 reciprocal, int shift) {
#ifdef __CUDA_ARCH__
    return i64(__umul64hi(2 * u64(n), u64(reciprocal)) >> shift);
#elif defined(SYCL_LANGUAGE_VERSION)
    return i64(sycl::mul_hi(2 * u64(n), u64(reciprocal)) >> shift);
#else
    return i64(u64(__uint128_t(2 * u64(n)) * u64(reciprocal) >> 64) >> shift);
#endif
}

// piece: remainder
template <class I, class D, class R> INLINE R remainder(I n, D divisor, R reciprocal, int shift) {
    return R(n - divide(n, reciprocal, shift) * divisor);
}

// piece: likely
INLINE bool likely(bool condition) { return __builtin_expect(condition, true); }

// piece: find_segment
// The last k below `count` with starts[k] <= position. `hint` is such a k, and most often the last or the one before.
INLINE i64 find_segment(const i64* starts, i64 count, i64 position, i64 hint) {
    i64 k = hint, end = count;
    for (int near = 2; end - k > 1; --near) {
        const i64 probe = near > 0 ? k + 1 : i64(u64(k + end) / 2);
        if (load(starts + probe) <= position)
            k = probe;
        else
            end = probe;
    }
    return k;
}
