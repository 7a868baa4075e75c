// AMD's own instructions.

// piece: workgroup
INLINE i64 workgroup() { return __builtin_amdgcn_workgroup_id_x(); }

// piece: workgroups
INLINE i64 workgroups() { return __builtin_amdgcn_grid_size_x() / __builtin_amdgcn_workgroup_size_x(); }

// piece: workitem
INLINE i32 workitem() { return __builtin_amdgcn_workitem_id_x(); }

// piece: opaque
// The same number, of which the compiler knows nothing.
INLINE i32 opaque(i32 x) {
    asm volatile("" : "+v"(x));
    return x;
}

// piece: barrier
INLINE void barrier() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

// piece: await_stores
INLINE void await_stores() {
#if defined(__GFX12__)
    asm volatile("s_wait_storecnt 0" ::: "memory");
#elif WAVE_SIZE == 32
    asm volatile("s_waitcnt_vscnt null, 0" ::: "memory");
#else
    asm volatile("s_waitcnt vmcnt(0)" ::: "memory");
#endif
}

// piece: fence
// The compiler can drop the wait for the cache's write-back, so that what follows overtakes it.
INLINE void fence() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "agent");
    await_stores();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "agent");
}

// piece: atomic_add
template <class T> INLINE T atomic_add(T* p, NotDeduced<T> x) {
    return __hip_atomic_fetch_add(p, x, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

// piece: read_past_cache
template <class T> INLINE T read_past_cache(const T* p) {
    return __hip_atomic_load(p, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

// piece: stream
template <class T> INLINE void stream(T* p, T x) { __builtin_nontemporal_store(x, p); }

// piece: prefetch
// There is no instruction for it.
INLINE void prefetch(const void*) {}

// piece: global_pointer
// Tells the compiler which memory an address is in, which spares it the slower flat instructions.
template <class T> INLINE T* global_pointer(i64 address) { return (T*)(__attribute__((address_space(1))) T*)address; }

// piece: by_words
template <class T, class F> INLINE T by_words(T x, F f) {
    if constexpr (sizeof(T) == 4)
        return bitcast<T>(f(bitcast<i32>(x)));
    else
        return bitcast<T>(u64(u32(f(i32(bitcast<u64>(x) >> 32)))) << 32 | u32(f(i32(bitcast<u64>(x)))));
}

// piece: shuffle_xor
template <class T> INLINE T shuffle_xor(T x, i32 mask) {
    const i32 address = 4 * ((workitem() ^ mask) & (WAVE_SIZE - 1));
    return by_words(x, [address](i32 word) { return __builtin_amdgcn_ds_bpermute(address, word); });
}

// piece: uniform
template <class T> INLINE T uniform(T x) {
    return by_words(x, [](i32 word) { return __builtin_amdgcn_readfirstlane(word); });
}

// replace: sqrt
#if __clang_major__ < 18 // Before ROCm 6.2, sqrtf may be an ulp off, and ignores subnormals.
INLINE f32 sqrt(f32 x) { return f32(::sqrt(f64(x))); }
#else
INLINE f32 sqrt(f32 x) { return ::sqrtf(x); }
#endif
INLINE f64 sqrt(f64 x) { return ::sqrt(x); }
LANEWISE(sqrt)

// piece: minimum
INLINE f32 minimum(f32 a, f32 b) { return __builtin_isunordered(a, b) ? __builtin_nanf("") : __builtin_fminf(a, b); }
template <int N> INLINE Vec<f32, N> minimum(Vec<f32, N> a, Vec<f32, N> b) { RETURN_LANES(f32, minimum(a[k], b[k])); }

// piece: maximum
INLINE f32 maximum(f32 a, f32 b) { return __builtin_isunordered(a, b) ? __builtin_nanf("") : __builtin_fmaxf(a, b); }
template <int N> INLINE Vec<f32, N> maximum(Vec<f32, N> a, Vec<f32, N> b) { RETURN_LANES(f32, maximum(a[k], b[k])); }

// replace: encode if f16
// The compiler would make one v_fma_mix of a product and its conversion, which rounds once and loses the sign of zero.
INLINE f16 encode(f16, f32 x) {
    asm("" : "+v"(x));
    return bitcast<f16>(_Float16(x));
}
template <int N> INLINE Vec<f16, N> encode(f16 to, Vec<f32, N> x) { RETURN_LANES(f16, encode(to, x[k])); }

// replace: decode if f16
INLINE f32 decode(f16, f16 x) { return bitcast<_Float16>(x); }
template <int N> INLINE Vec<f32, N> decode(f16 from, Vec<f16, N> x) { RETURN_LANES(f32, decode(from, x[k])); }

// piece: Fragment FragmentOf as_fragment from_fragment
template <class T, int N> struct FragmentOf {
    typedef T type __attribute__((ext_vector_type(N)));
};
template <class T, int N = 4> using Fragment = typename FragmentOf<T, N>::type;
template <class To, class T, int N> INLINE To as_fragment(Vec<T, N> x) {
    To fragment;
    __builtin_memcpy(&fragment, &x, sizeof(To));
    return fragment;
}
template <class T> INLINE Vec<T, 4> from_fragment(Fragment<T> x) { return pack(T(x[0]), x[1], x[2], x[3]); }

// piece: mfma_16x16x16 if f16
INLINE Vec<f32, 4> mfma_16x16x16(Vec<f16, 4> a, Vec<f16, 4> b, Vec<f32, 4> c) {
    return from_fragment<f32>(__builtin_amdgcn_mfma_f32_16x16x16f16(as_fragment<Fragment<_Float16>>(a),
                                                                    as_fragment<Fragment<_Float16>>(b),
                                                                    as_fragment<Fragment<f32>>(c), 0, 0, 0));
}

// piece: mfma_16x16x16 if bf16
INLINE Vec<f32, 4> mfma_16x16x16(Vec<bf16, 4> a, Vec<bf16, 4> b, Vec<f32, 4> c) {
    return from_fragment<f32>(__builtin_amdgcn_mfma_f32_16x16x16bf16_1k(
        as_fragment<Fragment<i16>>(a), as_fragment<Fragment<i16>>(b), as_fragment<Fragment<f32>>(c), 0, 0, 0));
}

// piece: mfma_16x16x16
template <int N> INLINE Vec<i32, N> mfma_16x16x16(Vec<i8, N> a, Vec<i8, N> b, Vec<i32, N> c) {
    return from_fragment<i32>(
        __builtin_amdgcn_mfma_i32_16x16x16i8(a.words[0], b.words[0], as_fragment<Fragment<i32>>(c), 0, 0, 0));
}

// piece: mfma_16x16x32
INLINE Vec<i32, 4> mfma_16x16x32(Vec<i8, 8> a, Vec<i8, 8> b, Vec<i32, 4> c) {
    return from_fragment<i32>(__builtin_amdgcn_mfma_i32_16x16x32_i8(as_fragment<i64>(a), as_fragment<i64>(b),
                                                                    as_fragment<Fragment<i32>>(c), 0, 0, 0));
}

// piece: mfma_16x16x4
INLINE Vec<f32, 4> mfma_16x16x4(f32 a, f32 b, Vec<f32, 4> c) {
    return from_fragment<f32>(__builtin_amdgcn_mfma_f32_16x16x4f32(a, b, as_fragment<Fragment<f32>>(c), 0, 0, 0));
}

// piece: WMMA
#if defined(__gfx1200__) || defined(__gfx1201__)
#define WMMA(name) __builtin_amdgcn_wmma_##name##_w32_gfx12
#else
#define WMMA(name) __builtin_amdgcn_wmma_##name##_w32
#endif

// piece: wmma_16x16x16 if f16
template <int N> INLINE Vec<f32, 8> wmma_16x16x16(Vec<f16, N> a, Vec<f16, N> b, Vec<f32, 8> c) {
    using Halves = Fragment<_Float16, N>;
    return bitcast<Vec<f32, 8>>(
        WMMA(f32_16x16x16_f16)(as_fragment<Halves>(a), as_fragment<Halves>(b), as_fragment<Fragment<f32, 8>>(c)));
}

// piece: wmma_16x16x16 if bf16
template <int N> INLINE Vec<f32, 8> wmma_16x16x16(Vec<bf16, N> a, Vec<bf16, N> b, Vec<f32, 8> c) {
    using Halves = Fragment<i16, N>;
    return bitcast<Vec<f32, 8>>(
        WMMA(f32_16x16x16_bf16)(as_fragment<Halves>(a), as_fragment<Halves>(b), as_fragment<Fragment<f32, 8>>(c)));
}

// piece: wmma_16x16x16
template <int N> INLINE Vec<i32, 8> wmma_16x16x16(Vec<i8, N> a, Vec<i8, N> b, Vec<i32, 8> c) {
    using Words = Fragment<i32, N / 4>;
    return bitcast<Vec<i32, 8>>(WMMA(i32_16x16x16_iu8)(true, as_fragment<Words>(a), true, as_fragment<Words>(b),
                                                       as_fragment<Fragment<i32, 8>>(c), false));
}
