// A vector is one SIMD register, or two halves if it is wider than that: compilers turn over-wide vectors into scalar
// code. One of under 16 bytes sits at the bottom of a 16-byte register, whose other lanes hold anything.

// piece: Sequence UpTo Counter
template <int... K> struct Sequence {};
template <int N, int... K> struct Counter : Counter<N - 1, N - 1, K...> {};
template <int... K> struct Counter<0, K...> {
    using type = Sequence<K...>;
};
template <int N> using UpTo = typename Counter<N>::type;

// piece: Lane Register RegisterOf is_wide
template <class T, int Bytes> struct RegisterOf {
    typedef T type __attribute__((vector_size(Bytes)));
};
template <class T> using Lane = Pick<is_narrow_float<T>, Unsigned<sizeof(T)>, T>;
template <class T, int N> using Register = typename RegisterOf<Lane<T>, N * sizeof(T) < 16 ? 16 : N * sizeof(T)>::type;
template <class T, int N> constexpr bool is_wide = N * sizeof(T) > REGISTER_BYTES;

// piece: Vec Halves MaskLane as_lane from_halves to_mask OPERATOR COMPARISON
template <class T, int N> struct Halves {
    Vec<T, N / 2> low, high;
};
template <class T, int N> INLINE Vec<T, 2 * N> from_halves(Vec<T, N> low, Vec<T, N> high) {
    return Halves<T, 2 * N>{low, high};
}
template <class T> INLINE Lane<T> as_lane(T x) {
    if constexpr (is_narrow_float<T>)
        return x.bits;
    else
        return x;
}
template <class T, int N> INLINE Vec<bool, N> to_mask(Vec<T, N> lanes);
template <class To, class From, int N> INLINE Vec<To, N> convert(Vec<From, N> x);

#define OPERATOR(op)                                                                                                   \
    friend INLINE Vec operator op(Vec a, Vec b) {                                                                      \
        if constexpr (is_wide<T, N>)                                                                                   \
            return from_halves(a.v.low op b.v.low, a.v.high op b.v.high);                                              \
        else                                                                                                           \
            return a.v op b.v;                                                                                         \
    }
#define COMPARISON(op, name)                                                                                           \
    INLINE Vec<Signed<sizeof(T)>, N> name(Vec b) const {                                                               \
        if constexpr (is_wide<T, N>)                                                                                   \
            return from_halves(v.low.name(b.v.low), v.high.name(b.v.high));                                            \
        else                                                                                                           \
            return Register<Signed<sizeof(T)>, N>(v op b.v);                                                           \
    }                                                                                                                  \
    friend INLINE Vec<bool, N> operator op(Vec a, Vec b) { return to_mask(a.name(b)); }

template <class T, int N> struct Vec {
    using Storage = Pick<is_wide<T, N>, Halves<T, N>, Register<T, N>>;
    Storage v;

    Vec() = default;
    INLINE Vec(Storage storage) : v(storage) {}
    INLINE Vec(T x) {
        if constexpr (is_wide<T, N>)
            v.low = v.high = x;
        else
            v = as_lane(x) - Storage{};
    }
    INLINE T operator[](int k) const {
        if constexpr (is_wide<T, N>)
            return k < N / 2 ? v.low[k] : v.high[k - N / 2];
        else
            return T{v[k]};
    }
    INLINE Vec operator-() const {
        if constexpr (is_wide<T, N>)
            return from_halves(-v.low, -v.high);
        else
            return -v;
    }
    INLINE Vec operator~() const { return *this ^ T(-1); }
    OPERATOR(+)
    OPERATOR(-)
    OPERATOR(*)
    OPERATOR(&)
    OPERATOR(|)
    OPERATOR(^)
    OPERATOR(<<)
    OPERATOR(>>)
    COMPARISON(<, below)
    COMPARISON(<=, at_most)
    COMPARISON(==, equals)
    COMPARISON(!=, differs)
    friend INLINE Vec<bool, N> operator>(Vec a, Vec b) { return b < a; }
    friend INLINE Vec<bool, N> operator>=(Vec a, Vec b) { return b <= a; }
    friend INLINE Vec operator%(Vec a, Vec b) { return a - a / b * b; }
    friend INLINE Vec operator/(Vec a, Vec b) {
        if constexpr (is_wide<T, N>)
            return from_halves(a.v.low / b.v.low, a.v.high / b.v.high);
        else if constexpr (is_same<T, i32> && N == 2) // A spare lane must not trap.
            return Storage{a[0] / b[0], a[1] / b[1]};
        else
            return a.v / b.v;
    }
};

// A mask's lanes are 0 or -1, and as wide as the values that a register of N lanes most likely holds.
template <int N> using MaskLane = Pick<is_wide<i64, N>, i32, i64>;
template <int N> struct Vec<bool, N> {
    Vec<MaskLane<N>, N> lanes;

    Vec() = default;
    INLINE Vec(Vec<MaskLane<N>, N> all_or_none) : lanes(all_or_none) {}
    INLINE Vec(bool x) : lanes(x ? -1 : 0) {}
    INLINE bool operator[](int k) const { return lanes[k] != 0; }
    INLINE Vec operator!() const { return ~lanes; }
    friend INLINE Vec operator&(Vec a, Vec b) { return a.lanes & b.lanes; }
    friend INLINE Vec operator|(Vec a, Vec b) { return a.lanes | b.lanes; }
    friend INLINE Vec operator^(Vec a, Vec b) { return a.lanes ^ b.lanes; }
    friend INLINE Vec operator!=(Vec a, Vec b) { return a ^ b; }
    friend INLINE Vec operator==(Vec a, Vec b) { return !(a ^ b); }
};
template <class T, int N> INLINE Vec<bool, N> to_mask(Vec<T, N> lanes) { return convert<MaskLane<N>>(lanes); }

// piece: RETURN_LANES from_lanes
template <class T, int First, class F, int... K> INLINE Vec<T, sizeof...(K)> from_lanes(F f, Sequence<K...>) {
    constexpr int N = sizeof...(K);
    if constexpr (is_same<T, bool>)
        return from_lanes<MaskLane<N>, 0>([&](int k) { return f(k) ? -1 : 0; }, UpTo<N>{});
    else if constexpr (is_wide<T, N>)
        return from_halves(from_lanes<T, First>(f, UpTo<N / 2>{}), from_lanes<T, First + N / 2>(f, UpTo<N / 2>{}));
    else
        return Register<T, N>{as_lane<T>(f(First + K))...};
}
#define RETURN_LANES(T, value)                                                                                         \
    return from_lanes<T, 0>([&](int k) __attribute__((always_inline)) { return value; }, UpTo<N>{})

// piece: bitcast
template <class To, class From, int N> INLINE Vec<To, N> bitcast(Vec<From, N> x) {
    static_assert(sizeof(To) == sizeof(From));
    if constexpr (is_wide<From, N>)
        return from_halves(bitcast<To>(x.v.low), bitcast<To>(x.v.high));
    else
        return Register<To, N>(x.v);
}

// piece: select blend
template <class M, class T, int N> INLINE Vec<T, N> blend(Vec<M, N> mask, Vec<T, N> a, Vec<T, N> b) {
    if constexpr (is_wide<T, N>)
        return from_halves(blend(mask.v.low, a.v.low, b.v.low), blend(mask.v.high, a.v.high, b.v.high));
    else
        return mask.v < 0 ? a.v : b.v;
}
template <class T, int N> INLINE Vec<T, N> select(Vec<bool, N> mask, Vec<T, N> a, Vec<T, N> b) {
    if constexpr (is_same<T, bool>)
        return (mask & a) | ((!mask) & b);
    else
        return blend(convert<Signed<sizeof(T)>>(mask.lanes), a, b);
}

// piece: EXTREMUM
#if REGISTER_BYTES >= 32
#define EXTREMUM(op, instruction)                                                                                      \
    if constexpr (is_same<T, f32>)                                                                                     \
        asm(instruction "ps %2, %1, %0" : "=" SIMD(a.v) : SIMD(a.v), SIMD(b.v));                                       \
    else if constexpr (is_same<T, f64>)                                                                                \
        asm(instruction "pd %2, %1, %0" : "=" SIMD(a.v) : SIMD(a.v), SIMD(b.v));                                       \
    else                                                                                                               \
        a.v = a.v op b.v ? a.v : b.v
#else
#define EXTREMUM(op, instruction) a.v = a.v op b.v ? a.v : b.v
#endif

// piece: lesser
template <class T, int N> INLINE Vec<T, N> lesser(Vec<T, N> a, Vec<T, N> b) {
    if constexpr (is_wide<T, N>) {
        return from_halves(lesser(a.v.low, b.v.low), lesser(a.v.high, b.v.high));
    } else {
        EXTREMUM(<, "vmin");
        return a;
    }
}

// piece: greater
template <class T, int N> INLINE Vec<T, N> greater(Vec<T, N> a, Vec<T, N> b) {
    if constexpr (is_wide<T, N>) {
        return from_halves(greater(a.v.low, b.v.low), greater(a.v.high, b.v.high));
    } else {
        EXTREMUM(>, "vmax");
        return a;
    }
}
