// From a vector's lanes to one value, half against half.

// piece: fold_lanes
template <class T, int N, class F> INLINE T fold_lanes(Vec<T, N> x, F f) {
    if constexpr (N == 2)
        return f(x, permute<1, 0>(x, x))[0];
    else
        return fold_lanes(f(lanes_from<0>(x, x, UpTo<N / 2>{}), lanes_from<N / 2>(x, x, UpTo<N / 2>{})), f);
}

// piece: sum_of_lanes
template <class T, int N> INLINE T sum_of_lanes(Vec<T, N> x) {
    return fold_lanes(x, [](auto a, auto b) __attribute__((always_inline)) {
        if constexpr (is_float<T>)
            return a + b;
        else
            return wrapping_add(a, b);
    });
}

// piece: max_of_lanes
template <class T, int N> INLINE T max_of_lanes(Vec<T, N> x) {
    return fold_lanes(x, [](auto a, auto b) __attribute__((always_inline)) { return maximum(a, b); });
}

// piece: min_of_lanes
template <class T, int N> INLINE T min_of_lanes(Vec<T, N> x) {
    return fold_lanes(x, [](auto a, auto b) __attribute__((always_inline)) { return minimum(a, b); });
}

// piece: product_of_lanes
template <class T, int N> INLINE T product_of_lanes(Vec<T, N> x) {
    return fold_lanes(x, [](auto a, auto b) __attribute__((always_inline)) {
        if constexpr (is_float<T>)
            return a * b;
        else
            return wrapping_mul(a, b);
    });
}
