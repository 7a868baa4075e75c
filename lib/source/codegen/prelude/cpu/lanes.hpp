// Moving lanes about, and changing their width.

// piece: permute permute_part permute_register blend_permuted
template <int... I, class T, int N> INLINE Vec<T, sizeof...(I)> permute(Vec<T, N> a, Vec<T, N> b);

template <int First, int... I, class T, int N, int... K>
INLINE Vec<T, sizeof...(K)> permute_part(Vec<T, N> a, Vec<T, N> b, Sequence<K...>) {
    constexpr int from[] = {I...};
    return permute<from[First + K]...>(a, b);
}
template <int... I, class T, int N, int... K>
INLINE Vec<T, sizeof...(I)> blend_permuted(Vec<T, N> a, Vec<T, N> b, Sequence<K...>) {
    return permute<(I < N ? K : K + int(sizeof...(K)))...>(permute<I % N...>(a, a), permute<I % N...>(b, b));
}
template <int... I, class T, int N, int... K>
INLINE Vec<T, sizeof...(I)> permute_register(Vec<T, N> a, Vec<T, N> b, Sequence<K...>) {
    constexpr int M = sizeof...(I), from[] = {I...}, spare = sizeof(a.v) / sizeof(T) - N;
    if constexpr (spare > 0 && M < int(sizeof...(K)) && ((I >= N) || ...)) {
        // Two short vectors fit one register, which a single instruction then permutes.
        using Pair = Register<Unsigned<N * sizeof(T)>, 1>;
        const Vec<T, 2 * N> both = Register<T, N>(Pair{Pair(a.v)[0], Pair(b.v)[0]});
        return permute<I...>(both, both);
    } else if constexpr (is_same<T, f64> && (N == 8 || M == 8)) {
        // g++ 12 takes some permutations of eight f64, such as 0 1 4 3 4 5 6 7, for ones that keep within pairs.
        return Register<T, M>(permute<I...>(Vec<i64, N>(Register<i64, N>(a.v)), Vec<i64, N>(Register<i64, N>(b.v))).v);
    } else {
        return Register<T, M>(__builtin_shufflevector(a.v, b.v,
                                                      (K >= M            ? -1
                                                       : from[K % M] < N ? from[K % M]
                                                                         : from[K % M] + spare)...));
    }
}
template <int... I, class T, int N> INLINE Vec<T, sizeof...(I)> permute(Vec<T, N> a, Vec<T, N> b) {
    constexpr int M = sizeof...(I);
    if constexpr (is_same<T, bool>)
        return to_mask(permute<I...>(a.lanes, b.lanes));
    else if constexpr (is_wide<T, M>)
        return from_halves(permute_part<0, I...>(a, b, UpTo<M / 2>{}), permute_part<M / 2, I...>(a, b, UpTo<M / 2>{}));
    else if constexpr (!is_wide<T, N>)
        return permute_register<I...>(a, b, UpTo<sizeof(Register<T, M>) / sizeof(T)>{});
    else if constexpr (((I < N) && ...))
        return permute<I...>(a.v.low, a.v.high);
    else if constexpr (((I >= N) && ...))
        return permute<I - N...>(b.v.low, b.v.high);
    else
        return blend_permuted<I...>(a, b, UpTo<M>{});
}

// piece: look_up
// Only the low four bits of each index count.
template <int N> INLINE Vec<f32, N> look_up(Vec<f32, 16> table, Vec<i32, N> index) {
#if REGISTER_BYTES == 64
    if constexpr (is_wide<f32, N>) {
        return from_halves(look_up(table, index.v.low), look_up(table, index.v.high));
    } else {
        asm("vpermps %2, %1, %0" : "=v"(table.v) : "v"(index.v), "v"(table.v));
        return table;
    }
#else
    RETURN_LANES(f32, table[index[k] & 15]);
#endif
}

// piece: lanes_from
// Consecutive lanes of `a` and then `b`.
template <int First, class T, int N, int... K> INLINE auto lanes_from(Vec<T, N> a, Vec<T, N> b, Sequence<K...>) {
    if constexpr (is_wide<T, N> && sizeof...(K) == N / 2)
        return First == 0 ? a.v.low : a.v.high;
    else if constexpr (is_wide<T, sizeof...(K)> && sizeof...(K) == 2 * N)
        return from_halves(a, b);
    else
        return permute<First + K...>(a, b);
}

// piece: convert convert_register narrow_register CONVERT CONVERT_FROM
#if REGISTER_BYTES == 32
// Keeps the low bytes of each lane: first within each 16 bytes, then across them.
template <class To, class From, int N, int... K> INLINE Vec<To, N> narrow_register(Vec<From, N> x, Sequence<K...>) {
    const auto bytes = Register<u8, sizeof...(K)>(x.v);
    const auto packed =
        __builtin_shufflevector(bytes, bytes, K / 16 * 16 + (K / sizeof(To) * sizeof(From) + K % sizeof(To)) % 16 ...);
    if constexpr (sizeof...(K) == 16) {
        return Register<To, N>(packed);
    } else {
        using Part = Register<Unsigned<N * sizeof(To) / 2>, 64 / (N * sizeof(To))>;
        Vec<Unsigned<N * sizeof(To) / 2>, 64 / (N * sizeof(To))> parts = Part(packed);
        return Register<To, N>(permute<0, 32 / (N * sizeof(To))>(parts, parts).v);
    }
}
#endif

template <class To, class From, int N, int... K> INLINE Vec<To, N> convert_register(Vec<From, N> x, Sequence<K...>) {
    Register<To, N> result{};
#if REGISTER_BYTES >= 32 // g++ would take these apart.
#define CONVERT_FROM(constraint, condition, instruction)                                                               \
    if constexpr (condition) {                                                                                         \
        asm(instruction " %1, %0" : "=" SIMD(result) : constraint(x.v));                                               \
        return result;                                                                                                 \
    }
#define CONVERT(condition, instruction) CONVERT_FROM(SIMD, condition, instruction)
    CONVERT_FROM(SIMD_OR_MEMORY, (is_same<From, i8>), "vpmovsxbd")
    CONVERT_FROM(SIMD_OR_MEMORY, (is_same<From, u8>), "vpmovzxbd")
    CONVERT_FROM(SIMD_OR_MEMORY, (is_same<From, i16>), "vpmovsxwd")
    CONVERT_FROM(SIMD_OR_MEMORY, (is_same<From, u16>), "vpmovzxwd")
    CONVERT((is_same<From, i32> && is_same<To, i64>), "vpmovsxdq")
    CONVERT((is_same<From, i32> && is_same<To, f64>), "vcvtdq2pd")
    CONVERT((is_same<From, f32> && is_same<To, f64>), "vcvtps2pd")
    CONVERT((is_same<From, f64> && is_same<To, f32>), "vcvtpd2ps")
    CONVERT((is_same<From, f64> && is_same<To, i32>), "vcvttpd2dq")
#endif
#if REGISTER_BYTES == 64
    CONVERT((!is_float<From> && sizeof(To) == 1), "vpmovdb")
    CONVERT((!is_float<From> && sizeof(To) == 2), "vpmovdw")
    CONVERT((!is_float<From> && !is_float<To> && sizeof(From) == 8), "vpmovqd")
#elif REGISTER_BYTES == 32
    if constexpr (is_same<From, i64> && is_same<To, i32> && N == 4) {
        const Vec<i32, 8> words = Register<i32, 8>(x.v);
        return permute<0, 2, 4, 6>(words, words);
    } else if constexpr (!is_float<From> && !is_float<To> && sizeof(To) < sizeof(From)) {
        return narrow_register<To>(x, UpTo<sizeof(x.v)>{});
    }
#endif
    using Exact = typename RegisterOf<To, N * sizeof(To)>::type;
    const Exact exact = __builtin_convertvector(__builtin_shufflevector(x.v, x.v, K...), Exact);
    __builtin_memcpy(&result, &exact, sizeof(exact));
    return result;
}

template <class To, class From, int N> INLINE Vec<To, N> convert(Vec<From, N> x) {
    if constexpr (is_same<To, From>)
        return x;
    else if constexpr ((sizeof(From) < 4 && !is_same<To, i32>) || (sizeof(To) < 4 && sizeof(From) == 8))
        return convert<To>(convert<i32>(x));
    else if constexpr (is_wide<From, N> || is_wide<To, N>)
        return lanes_from<0>(convert<To>(lanes_from<0>(x, x, UpTo<N / 2>{})),
                             convert<To>(lanes_from<N / 2>(x, x, UpTo<N / 2>{})), UpTo<N>{});
    else if constexpr (sizeof(To) == sizeof(From))
        return __builtin_convertvector(x.v, Register<To, N>);
    else
        return convert_register<To>(x, UpTo<N>{});
}
