// Each function is the C library's, lane by lane. `FROM_C` names it.

// piece: LANEWISE
#define LANEWISE(name)                                                                                                 \
    template <class T, int N, class... More> INLINE Vec<T, N> name(Vec<T, N> x, More... more) {                        \
        RETURN_LANES(T, name(x[k], more[k]...));                                                                       \
    }

// piece: LIBRARY_FUNCTION
#define LIBRARY_FUNCTION(name)                                                                                         \
    INLINE f32 name(f32 x) { return FROM_C_F32(name)(x); }                                                             \
    INLINE f64 name(f64 x) { return FROM_C(name)(x); }                                                                 \
    LANEWISE(name)

// piece: LIBRARY_FUNCTION_OF_TWO
#define LIBRARY_FUNCTION_OF_TWO(name)                                                                                  \
    INLINE f32 name(f32 a, f32 b) { return FROM_C_F32(name)(a, b); }                                                   \
    INLINE f64 name(f64 a, f64 b) { return FROM_C(name)(a, b); }                                                       \
    LANEWISE(name)

// piece: fma
INLINE f32 fma(f32 a, f32 b, f32 c) { return FROM_C_F32(fma)(a, b, c); }
INLINE f64 fma(f64 a, f64 b, f64 c) { return FROM_C(fma)(a, b, c); }
LANEWISE(fma)

// piece: round
INLINE f32 round(f32 x) { return FROM_C_F32(rint)(x); }
INLINE f64 round(f64 x) { return FROM_C(rint)(x); }
LANEWISE(round)

// piece: floor
LIBRARY_FUNCTION(floor)

// piece: ceil
LIBRARY_FUNCTION(ceil)

// piece: trunc
LIBRARY_FUNCTION(trunc)

// piece: sqrt
LIBRARY_FUNCTION(sqrt)

// piece: fmod
LIBRARY_FUNCTION_OF_TWO(fmod)
