// A vector may be at any address that its elements may.

// piece: AT Unaligned
template <class T> struct __attribute__((packed, may_alias)) Unaligned {
    T value;
};
#define AT(p, ...) ((Unaligned<__VA_ARGS__>*)(p))->value

// piece: lanes_between MOVE_LANES
#if REGISTER_BYTES == 64
// A bit for each of those lanes.
template <class T, int N> INLINE u64 lanes_between(i64 begin, i64 end) {
    const auto below = [](int lane) __attribute__((always_inline)) {
        return N < 64 ? (u64(1) << lane) - 1 : ((u64(1) << (lane & 63)) - 1) | -u64(lane >> 6);
    };
    return below(clamp_lane(end, N)) & ~below(clamp_lane(begin, N));
}
#define MOVE_LANES(zeroing, to, ...)                                                                                   \
    if constexpr (sizeof(T) == 1)                                                                                      \
        asm("vmovdqu8 %1, %0%{%2%}" zeroing : to : __VA_ARGS__);                                                       \
    else if constexpr (sizeof(T) == 2)                                                                                 \
        asm("vmovdqu16 %1, %0%{%2%}" zeroing : to : __VA_ARGS__);                                                      \
    else if constexpr (sizeof(T) == 4)                                                                                 \
        asm("vmovdqu32 %1, %0%{%2%}" zeroing : to : __VA_ARGS__);                                                      \
    else                                                                                                               \
        asm("vmovdqu64 %1, %0%{%2%}" zeroing : to : __VA_ARGS__)
#elif REGISTER_BYTES == 32
// All ones in each word of those lanes.
template <class T, int N> INLINE auto lanes_between(i64 begin, i64 end) {
    const auto lane = iota<sizeof(Vec<T, N>) / 4>().v / int(sizeof(T) / 4);
    return (clamp_lane(end, N) > lane) & ~(clamp_lane(begin, N) > lane);
}
#endif

// piece: load load_lanes
template <class T> INLINE T load(const T* p) { return *p; }
template <int N, class T> INLINE Vec<T, N> load(const T* p) {
    if constexpr (is_wide<T, N>) {
        return from_halves(load<N / 2>(p), load<N / 2>(p + N / 2));
    } else if constexpr (N * sizeof(T) >= 16) {
        return AT(p, Register<T, N>);
    } else {
        using Bits = Unsigned<N * sizeof(T)>;
        return Register<T, N>(Register<Bits, 1>{AT(p, Bits)});
    }
}
#if REGISTER_BYTES == 64
template <int N, class T> INLINE Vec<T, N> load_lanes(const T* p, u64 lanes) {
    if constexpr (is_wide<T, N>) {
        return from_halves(load_lanes<N / 2>(p, lanes), load_lanes<N / 2>(p + N / 2, lanes >> N / 2));
    } else {
        Register<T, N> x;
        MOVE_LANES("%{z%}", "=v"(x), "m"(AT(p, Register<T, N>)), "Yk"(lanes));
        return x;
    }
}
template <int N, class T> INLINE Vec<T, N> load(const T* p, i64 begin, i64 end) {
    return load_lanes<N>(p, lanes_between<T, N>(begin, end));
}
#else
template <int N, class T> INLINE Vec<T, N> load(const T* p, i64 begin, i64 end) {
    if (__builtin_expect(begin <= 0 && end >= N, true))
        return load<N>(p);
    if constexpr (is_wide<T, N>) {
        const int first = clamp_lane(begin, N), last = clamp_lane(end, N);
        return from_halves(load<N / 2>(p, first, last), load<N / 2>(p + N / 2, first - N / 2, last - N / 2));
    } else {
        Register<T, N> x{};
#if REGISTER_BYTES == 32
        if constexpr (sizeof(T) >= 4) {
            asm("vpmaskmovd %1, %2, %0" : "=x"(x) : "m"(AT(p, Register<T, N>)), "x"(lanes_between<T, N>(begin, end)));
            return x;
        }
#endif
        if (const int first = clamp_lane(begin, N), last = clamp_lane(end, N); first < last)
            __builtin_memcpy(reinterpret_cast<T*>(&x) + first, p + first, (last - first) * sizeof(T));
        return x;
    }
}
#endif

// piece: store store_lanes
template <class T> INLINE void store(T* p, NotDeduced<T> x) { *p = x; }
template <class T, int N> INLINE void store(T* p, Vec<T, N> x) {
    if constexpr (is_wide<T, N>) {
        store(p, x.v.low);
        store(p + N / 2, x.v.high);
    } else if constexpr (N * sizeof(T) >= 16) {
        AT(p, Register<T, N>) = x.v;
    } else {
        using Bits = Unsigned<N * sizeof(T)>;
        AT(p, Bits) = Register<Bits, 1>(x.v)[0];
    }
}
#if REGISTER_BYTES == 64
template <class T, int N> INLINE void store_lanes(T* p, Vec<T, N> x, u64 lanes) {
    if constexpr (is_wide<T, N>) {
        store_lanes(p, x.v.low, lanes);
        // A store of no lanes would still fetch its cache line.
        if (lanes >> N / 2)
            store_lanes(p + N / 2, x.v.high, lanes >> N / 2);
    } else {
        MOVE_LANES("", "+m"(AT(p, Register<T, N>)), "v"(x.v), "Yk"(lanes));
    }
}
template <class T, int N> INLINE void store(T* p, Vec<T, N> x, i64 begin, i64 end) {
    store_lanes(p, x, lanes_between<T, N>(begin, end));
}
#else
template <class T, int N> INLINE void store(T* p, Vec<T, N> x, i64 begin, i64 end) {
    if (__builtin_expect(begin <= 0 && end >= N, true))
        return store(p, x);
    if constexpr (is_wide<T, N>) {
        const int first = clamp_lane(begin, N), last = clamp_lane(end, N);
        store(p, x.v.low, first, last);
        if (last > N / 2)
            store(p + N / 2, x.v.high, first - N / 2, last - N / 2);
    } else {
#if REGISTER_BYTES == 32
        if constexpr (sizeof(T) >= 4) {
            asm("vpmaskmovd %1, %2, %0" : "+m"(AT(p, Register<T, N>)) : "x"(x.v), "x"(lanes_between<T, N>(begin, end)));
            return;
        }
#endif
        const Register<T, N> lanes = x.v;
        if (const int first = clamp_lane(begin, N), last = clamp_lane(end, N); first < last)
            __builtin_memcpy(p + first, reinterpret_cast<const T*>(&lanes) + first, (last - first) * sizeof(T));
    }
}
#endif

// piece: store_streaming
// Past the caches. A vector of 16 bytes or more must be aligned to its size.
template <class T> INLINE void store_streaming(T* p, NotDeduced<T> x) { *p = x; }
template <class T, int N> INLINE void store_streaming(T* p, Vec<T, N> x) {
    if constexpr (is_wide<T, N>) {
        store_streaming(p, x.v.low);
        store_streaming(p + N / 2, x.v.high);
#if defined(__AVX__)
    } else if constexpr (N * sizeof(T) >= 16) {
        asm("vmovntdq %1, %0" : "=m"(AT(p, Register<T, N>)) : SIMD(x.v));
#elif defined(__SSE2__)
    } else if constexpr (N * sizeof(T) >= 16) {
        asm("movntdq %1, %0" : "=m"(AT(p, Register<T, N>)) : "x"(x.v));
#endif
    } else {
        store(p, x);
    }
}

// piece: store_or_stream
template <class T, class V> INLINE void store_or_stream(T* p, V x, bool streams) {
    if (streams)
        store_streaming(p, x);
    else
        store(p, x);
}

// piece: store_or_stream_lines stream_lines
// Of the lanes from `begin` to `end`, only those that fill a cache line can stream.
template <class T, int N> INLINE void stream_lines(T* p, Vec<T, N> x, int first, int last) {
    if constexpr (N * sizeof(T) > 64) {
        stream_lines(p, x.v.low, first, last);
        stream_lines(p + N / 2, x.v.high, first - N / 2, last - N / 2);
    } else if (first <= 0 && last >= N) {
        store_streaming(p, x);
    } else if (first < N && last > 0) {
        store(p, x, first, last);
    }
}
template <class T, int N> INLINE void store_or_stream_lines(T* p, Vec<T, N> x, i64 begin, i64 end, bool streams) {
    if (streams)
        stream_lines(p, x, clamp_lane(begin, N), clamp_lane(end, N));
    else
        store(p, x, begin, end);
}

// piece: load_coherent
template <class T> INLINE T load_coherent(const T* p) {
    return bitcast<T>(__atomic_load_n(reinterpret_cast<const Unsigned<sizeof(T)>*>(p), __ATOMIC_RELAXED));
}

// piece: atomic_add
INLINE i64 atomic_add(i64* p, i64 x) { return __atomic_fetch_add(p, x, __ATOMIC_ACQ_REL); }
