// A GPU's instructions, as calls to the emulator.

// piece: workgroup
INLINE i64 workgroup() { return emulator->workgroup(); }

// piece: workgroups
INLINE i64 workgroups() { return emulator->workgroups(); }

// piece: workitem
INLINE i32 workitem() { return emulator->workitem(); }

// piece: opaque
INLINE i32 opaque(i32 x) { return x; }

// piece: barrier
INLINE void barrier(int line = __builtin_LINE()) { emulator->barrier(line); }

// piece: uniform
template <class T> INLINE T uniform(T x, int line = __builtin_LINE()) {
    emulator->uniform(x, line);
    return x;
}

// piece: load
template <class T> INLINE T load(const T* p) {
    T x;
    emulator->read(&x, p, sizeof(T), sizeof(T));
    return x;
}
template <int N, class T> INLINE Vec<T, N> load(const T* p) {
    Vec<T, N> x{};
    emulator->read(&x, p, N * sizeof(T), N * sizeof(T) < 16 ? N * sizeof(T) : 16);
    return x;
}

// piece: store
template <class T> INLINE void store(T* p, NotDeduced<T> x) { emulator->write(p, &x, sizeof(T), sizeof(T)); }
template <class T, int N> INLINE void store(T* p, Vec<T, N> x) {
    emulator->write(p, &x, N * sizeof(T), N * sizeof(T) < 16 ? N * sizeof(T) : 16);
}

// piece: store_streaming
template <class T, class V> INLINE void store_streaming(T* p, V x) { store(p, x); }

// piece: load_coherent
template <class T> INLINE T load_coherent(const T* p) { return load(p); }

// piece: atomic_add
template <class T> INLINE T atomic_add(T* p, NotDeduced<T> x) {
    const T old = load(p);
    if constexpr (is_float<T>)
        store(p, old + x);
    else
        store(p, wrapping_add(old, x));
    return old;
}

// piece: Wave
// What each lane of the wave holds.
template <class T> struct Wave {
    static_assert(sizeof(T) <= Emulator::exchange_bytes);
    const char* lanes;

    Wave(T mine, int line) : lanes(static_cast<const char*>(emulator->exchange(&mine, sizeof(T), line))) {}
    const T& operator[](int lane) const { return *reinterpret_cast<const T*>(lanes + lane * Emulator::exchange_bytes); }
};

// piece: shuffle_xor
template <class T> INLINE T shuffle_xor(T x, i32 mask, int line = __builtin_LINE()) {
    return Wave<T>(x, line)[(workitem() ^ mask) % WAVE_SIZE];
}

// piece: Operands
template <class T, int OfA, int OfB> struct Operands {
    Vec<T, OfA> a;
    Vec<T, OfB> b;
};

// piece: mfma_16x16
// With N values per lane, A[i][k] is value k % N of lane 16 * (k / N) + i, and B[k][j] likewise with j for i.
// D[i][j] is value i % 4 of lane 16 * (i / 4) + j.
template <class T, int N> INLINE Vec<T, 4> mfma_16x16(Vec<T, N> a, Vec<T, N> b, Vec<T, 4> c, int line) {
    static_assert(WAVE_SIZE == 64);
    const Wave<Operands<T, N, N>> wave({a, b}, line);
    const int lane = workitem() % 64, j = lane % 16;
    for (int value = 0; value < 4; ++value) {
        const int i = lane / 16 * 4 + value;
        T sum = 0;
        for (int k = 0; k < 4 * N; ++k)
            sum += wave[16 * (k / N) + i].a[k % N] * wave[16 * (k / N) + j].b[k % N];
        c.words[value] += sum;
    }
    return c;
}

// piece: mfma_16x16x16
template <class T, class Sum>
INLINE Vec<Sum, 4> mfma_16x16x16(Vec<T, 4> a, Vec<T, 4> b, Vec<Sum, 4> c, int line = __builtin_LINE()) {
    return mfma_16x16(cast<Sum>(a), cast<Sum>(b), c, line);
}

// piece: mfma_16x16x32
INLINE Vec<i32, 4> mfma_16x16x32(Vec<i8, 8> a, Vec<i8, 8> b, Vec<i32, 4> c, int line = __builtin_LINE()) {
    return mfma_16x16(cast<i32>(a), cast<i32>(b), c, line);
}

// piece: mfma_16x16x4
INLINE Vec<f32, 4> mfma_16x16x4(f32 a, f32 b, Vec<f32, 4> c, int line = __builtin_LINE()) {
    return mfma_16x16(Vec<f32, 1>(a), Vec<f32, 1>(b), c, line);
}

// piece: mma_16x8x16
// Lane 4 * g + t holds, of A: (g, 2t), (g, 2t + 1), the same in row g + 8, and those four again 8 columns on.
// Of B: (2t, g), (2t + 1, g), and the same 8 rows on. Of D: the places of its first four values of A.
template <class T>
INLINE Vec<f32, 4> mma_16x8x16(Vec<T, 8> a, Vec<T, 4> b, Vec<f32, 4> c, int line = __builtin_LINE()) {
    static_assert(WAVE_SIZE == 32);
    const Wave<Operands<f32, 8, 4>> wave({cast<f32>(a), cast<f32>(b)}, line);
    const int lane = workitem() % 32;
    for (int value = 0; value < 4; ++value) {
        const int i = lane / 4 + value / 2 * 8, j = lane % 4 * 2 + value % 2;
        f32 sum = 0;
        for (int k = 0; k < 16; ++k) {
            const int t = k % 8 / 2;
            sum += wave[i % 8 * 4 + t].a[k / 8 * 4 + i / 8 * 2 + k % 2] * wave[j * 4 + t].b[k / 8 * 2 + k % 2];
        }
        c.words[value] += sum;
    }
    return c;
}

// piece: mma_16x8x32
// As mma_16x8x16, with four values in each word in place of two.
INLINE Vec<i32, 4> mma_16x8x32(Vec<i8, 16> a, Vec<i8, 8> b, Vec<i32, 4> c, int line = __builtin_LINE()) {
    const Wave<Operands<i8, 16, 8>> wave({a, b}, line);
    const int lane = workitem() % 32;
    for (int value = 0; value < 4; ++value) {
        const int i = lane / 4 + value / 2 * 8, j = lane % 4 * 2 + value % 2;
        i32 sum = 0;
        for (int k = 0; k < 32; ++k) {
            const int t = k % 16 / 4;
            sum += wave[i % 8 * 4 + t].a[k / 16 * 8 + i / 8 * 4 + k % 4] * wave[j * 4 + t].b[k / 16 * 4 + k % 4];
        }
        c.words[value] = wrapping_add(c.words[value], sum);
    }
    return c;
}

// piece: wmma_16x16x16
// On gfx11 both halves of the wave hold all of A and B: lane i has row i of A and column i of B. D[i][j] is value i / 2
// of lane 16 * (i % 2) + j. On gfx12 each half has half of the depth, and D[i][j] is value i % 8 of lane
// 16 * (i / 8) + j.
template <class T, int N, class Sum>
INLINE Vec<Sum, 8> wmma_16x16x16(Vec<T, N> a, Vec<T, N> b, Vec<Sum, 8> c, int line = __builtin_LINE()) {
    const Wave<Operands<T, N, N>> wave({a, b}, line);
    const int half = workitem() % 32 / 16, j = workitem() % 16;
    for (int value = 0; value < 8; ++value) {
        const int i = N == 16 ? 2 * value + half : 8 * half + value;
        Sum sum = 0;
        for (int k = 0; k < 16; ++k) {
            const int first = 16 * (N == 16 ? half : k / N);
            sum += cast<Sum>(wave[first + i].a[k % N]) * cast<Sum>(wave[first + j].b[k % N]);
        }
        c.words[value] += sum;
    }
    return c;
}

// piece: copy_async
template <class T> INLINE void copy_async(T* to, const T* from, bool isRead) {
    emulator->copy_later(to, isRead ? from : nullptr);
}

// piece: await_copies
INLINE void await_copies() { emulator->await_copies(); }
