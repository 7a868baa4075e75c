// From sm_80 on.

// piece: minimum
INLINE f32 minimum(f32 a, f32 b) {
    asm("min.NaN.f32 %0, %1, %2;" : "=f"(a) : "f"(a), "f"(b));
    return a;
}
template <int N> INLINE Vec<f32, N> minimum(Vec<f32, N> a, Vec<f32, N> b) { RETURN_LANES(f32, minimum(a[k], b[k])); }

// piece: maximum
INLINE f32 maximum(f32 a, f32 b) {
    asm("max.NaN.f32 %0, %1, %2;" : "=f"(a) : "f"(a), "f"(b));
    return a;
}
template <int N> INLINE Vec<f32, N> maximum(Vec<f32, N> a, Vec<f32, N> b) { RETURN_LANES(f32, maximum(a[k], b[k])); }

// replace: encode if f16
INLINE u32 encode_pair(f16, f32 low, f32 high) {
    u32 pair;
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
}
template <class V> INLINE auto encode(f16 to, V x) { return encode_in_pairs(to, x); }

// replace: encode if bf16
INLINE u32 encode_pair(bf16, f32 low, f32 high) {
    u32 pair;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
}
template <class V> INLINE auto encode(bf16 to, V x) { return encode_in_pairs(to, x); }

// piece: mma_16x8x16 if f16
INLINE Vec<f32, 4> mma_16x8x16(Vec<f16, 8> a, Vec<f16, 4> b, Vec<f32, 4> c) {
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(c.words[0]), "+f"(c.words[1]), "+f"(c.words[2]), "+f"(c.words[3])
                 : "r"(a.words[0]), "r"(a.words[1]), "r"(a.words[2]), "r"(a.words[3]), "r"(b.words[0]),
                   "r"(b.words[1]));
    return c;
}

// piece: mma_16x8x16 if bf16
INLINE Vec<f32, 4> mma_16x8x16(Vec<bf16, 8> a, Vec<bf16, 4> b, Vec<f32, 4> c) {
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(c.words[0]), "+f"(c.words[1]), "+f"(c.words[2]), "+f"(c.words[3])
                 : "r"(a.words[0]), "r"(a.words[1]), "r"(a.words[2]), "r"(a.words[3]), "r"(b.words[0]),
                   "r"(b.words[1]));
    return c;
}

// piece: mma_16x8x32
INLINE Vec<i32, 4> mma_16x8x32(Vec<i8, 16> a, Vec<i8, 8> b, Vec<i32, 4> c) {
    asm volatile("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 "
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+r"(c.words[0]), "+r"(c.words[1]), "+r"(c.words[2]), "+r"(c.words[3])
                 : "r"(a.words[0]), "r"(a.words[1]), "r"(a.words[2]), "r"(a.words[3]), "r"(b.words[0]),
                   "r"(b.words[1]));
    return c;
}

// piece: copy_async
// Of the 16 bytes, those that are not read become zero.
template <class T> INLINE void copy_async(T* to, const T* from, bool isRead) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                 :
                 : "r"(u32(__cvta_generic_to_shared(to))), "l"(from), "r"(isRead ? 16 : 0)
                 : "memory");
}

// piece: await_copies
INLINE void await_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

// piece: DYNAMIC_SHARED
#define DYNAMIC_SHARED(T, name, count) extern __shared__ __attribute__((aligned(16))) T name[]
