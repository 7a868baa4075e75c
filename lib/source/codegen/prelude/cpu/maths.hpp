// A scalar and a vector of any width give the same bits, so that a result does not depend on the schedule.

// piece: fma
// Where the machine cannot fuse, rounding twice is allowed and far cheaper.
#if defined(__FMA__) || defined(__ARM_FEATURE_FMA) || defined(__FP_FAST_FMA)
INLINE f32 fma(f32 a, f32 b, f32 c) { return __builtin_fmaf(a, b, c); }
INLINE f64 fma(f64 a, f64 b, f64 c) { return __builtin_fma(a, b, c); }
template <class T, int N> INLINE Vec<T, N> fma(Vec<T, N> a, Vec<T, N> b, Vec<T, N> c) {
    if constexpr (is_wide<T, N>)
        return from_halves(fma(a.v.low, b.v.low, c.v.low), fma(a.v.high, b.v.high, c.v.high));
#if defined(__FMA__) && !defined(__clang__)
    else if constexpr (sizeof(a) == 16 && sizeof(T) == 4)
        return __builtin_ia32_vfmaddps(a.v, b.v, c.v);
    else if constexpr (sizeof(a) == 16)
        return __builtin_ia32_vfmaddpd(a.v, b.v, c.v);
    else if constexpr (sizeof(a) == 32 && sizeof(T) == 4)
        return __builtin_ia32_vfmaddps256(a.v, b.v, c.v);
    else if constexpr (sizeof(a) == 32)
        return __builtin_ia32_vfmaddpd256(a.v, b.v, c.v);
#if REGISTER_BYTES == 64
    else if constexpr (sizeof(T) == 4)
        return __builtin_ia32_vfmaddps512_mask(a.v, b.v, c.v, -1, 4);
    else
        return __builtin_ia32_vfmaddpd512_mask(a.v, b.v, c.v, -1, 4);
#endif
#elif __has_builtin(__builtin_elementwise_fma)
    else
        return __builtin_elementwise_fma(a.v, b.v, c.v);
#else
    else
        RETURN_LANES(T, fma(a[k], b[k], c[k]));
#endif
}
#else
template <class V> INLINE V fma(V a, V b, V c) { return a * b + c; }
#endif

// piece: EXACT_FUNCTION EXACT_ON_REGISTER ROUND
// One with a single right answer: `name` is ours, `c` is C's, and x86 has `instruction` with these `operands`.
#if REGISTER_BYTES >= 32
#define EXACT_ON_REGISTER(name, instruction, operands)                                                                 \
    if constexpr (is_same<T, f32>)                                                                                     \
        asm(instruction "ps " operands : "=" SIMD(x.v) : SIMD(x.v));                                                   \
    else                                                                                                               \
        asm(instruction "pd " operands : "=" SIMD(x.v) : SIMD(x.v));                                                   \
    return x
#else
#define EXACT_ON_REGISTER(name, instruction, operands) RETURN_LANES(T, name(x[k]))
#endif
#define EXACT_FUNCTION(name, c, instruction, operands)                                                                 \
    INLINE f32 name(f32 x) { return __builtin_##c##f(x); }                                                             \
    INLINE f64 name(f64 x) { return __builtin_##c(x); }                                                                \
    template <class T, int N> INLINE Vec<T, N> name(Vec<T, N> x) {                                                     \
        if constexpr (is_wide<T, N>) {                                                                                 \
            return from_halves(name(x.v.low), name(x.v.high));                                                         \
        } else {                                                                                                       \
            EXACT_ON_REGISTER(name, instruction, operands);                                                            \
        }                                                                                                              \
    }
#if REGISTER_BYTES == 64
#define ROUND "vrndscale"
#else
#define ROUND "vround"
#endif

// piece: round
EXACT_FUNCTION(round, rint, ROUND, "$8, %1, %0")

// piece: floor
EXACT_FUNCTION(floor, floor, ROUND, "$9, %1, %0")

// piece: ceil
EXACT_FUNCTION(ceil, ceil, ROUND, "$10, %1, %0")

// piece: trunc
EXACT_FUNCTION(trunc, trunc, ROUND, "$11, %1, %0")

// piece: sqrt
EXACT_FUNCTION(sqrt, sqrt, "vsqrt", "%1, %0")

// piece: fmod
INLINE f32 fmod(f32 a, f32 b) { return __builtin_fmodf(a, b); }
INLINE f64 fmod(f64 a, f64 b) { return __builtin_fmod(a, b); }

// piece: LIBRARY_FUNCTION LIBRARY_FUNCTION_OF_TWO LIBMVEC LIBMVEC_OF_TWO LIBMVEC_F32 LIBMVEC_F64 Full in_full_registers filled
#if defined(__x86_64__) && defined(__gnu_linux__)
// glibc's libmvec. Its widths differ in their last bits, so every call is made on a full register.
#if REGISTER_BYTES == 64
#define LIBMVEC_F32 "_ZGVeN16"
#define LIBMVEC_F64 "_ZGVeN8"
#elif REGISTER_BYTES == 32
#define LIBMVEC_F32 "_ZGVdN8"
#define LIBMVEC_F64 "_ZGVdN4"
#else
#define LIBMVEC_F32 "_ZGVbN4"
#define LIBMVEC_F64 "_ZGVbN2"
#endif
template <class T> using Full = Register<T, REGISTER_BYTES / sizeof(T)>;
template <class T, int N, int... K> INLINE Full<T> filled(Vec<T, N> x, Sequence<K...>) {
    return permute<K % N...>(x, x).v;
}
template <class F, class T, int N, class... More> INLINE Vec<T, N> in_full_registers(F f, Vec<T, N> x, More... more) {
    constexpr int lanes = REGISTER_BYTES / sizeof(T);
    if constexpr (N > lanes) {
        return from_halves(in_full_registers(f, x.v.low, more.v.low...),
                           in_full_registers(f, x.v.high, more.v.high...));
    } else if constexpr (N == lanes) {
        return f(x.v, more.v...);
    } else {
        const Vec<T, lanes> result = f(filled(x, UpTo<lanes>{}), filled(more, UpTo<lanes>{})...);
        return lanes_from<0>(result, result, UpTo<N>{});
    }
}
#define LIBMVEC(name, T, symbol)                                                                                       \
    Full<T> name##_##T(Full<T>) asm(symbol) __attribute__((const));                                                    \
    template <int N> INLINE Vec<T, N> name(Vec<T, N> x) { return in_full_registers(name##_##T, x); }                   \
    INLINE T name(T x) { return name(Vec<T, 2>(x))[0]; }
#define LIBMVEC_OF_TWO(name, T, symbol)                                                                                \
    Full<T> name##_##T(Full<T>, Full<T>) asm(symbol) __attribute__((const));                                           \
    template <int N> INLINE Vec<T, N> name(Vec<T, N> a, Vec<T, N> b) { return in_full_registers(name##_##T, a, b); }   \
    INLINE T name(T a, T b) { return name(Vec<T, 2>(a), Vec<T, 2>(b))[0]; }
#define LIBRARY_FUNCTION(name) LIBMVEC(name, f32, LIBMVEC_F32 "v_" #name "f") LIBMVEC(name, f64, LIBMVEC_F64 "v_" #name)
#define LIBRARY_FUNCTION_OF_TWO(name)                                                                                  \
    LIBMVEC_OF_TWO(name, f32, LIBMVEC_F32 "vv_" #name "f") LIBMVEC_OF_TWO(name, f64, LIBMVEC_F64 "vv_" #name)
#else
#define LIBRARY_FUNCTION(name)                                                                                         \
    INLINE f32 name(f32 x) { return __builtin_##name##f(x); }                                                          \
    INLINE f64 name(f64 x) { return __builtin_##name(x); }                                                             \
    template <class T, int N> INLINE Vec<T, N> name(Vec<T, N> x) { RETURN_LANES(T, name(x[k])); }
#define LIBRARY_FUNCTION_OF_TWO(name)                                                                                  \
    INLINE f32 name(f32 a, f32 b) { return __builtin_##name##f(a, b); }                                                \
    INLINE f64 name(f64 a, f64 b) { return __builtin_##name(a, b); }                                                   \
    template <class T, int N> INLINE Vec<T, N> name(Vec<T, N> a, Vec<T, N> b) { RETURN_LANES(T, name(a[k], b[k])); }
#endif
