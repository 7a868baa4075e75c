// The limits of `tileroll bench`, on the OpenMP threads that PyTorch uses.
#include "../../client/limits.inc"

#include <omp.h>

using Share = void (*)(const Arguments*, long long thread, long long threads);

extern "C" void on_threads(Share share, Vector* to, const Vector* from, long long amount) {
    const Arguments arguments{to, from, amount};
#pragma omp parallel
    {
        share(&arguments, omp_get_thread_num(), omp_get_num_threads());
        __atomic_thread_fence(__ATOMIC_SEQ_CST);
    }
}

// Reads both buffers and writes nothing. A core has fewer loads in flight than streaming stores, so this can be slower.
extern "C" void plain_read(const Arguments* arguments, long long thread, long long threads) {
    constexpr int ahead = 2048 / width;
    const long long vectors = arguments->amount / width;
    Vector sums[2] = {};
    for (long long i = vectors * thread / threads; i < vectors * (thread + 1) / threads; ++i) {
        __builtin_prefetch(arguments->to + i + ahead);
        __builtin_prefetch(arguments->from + i + ahead);
        sums[0] += arguments->to[i];
        sums[1] += arguments->from[i];
    }
    arguments->to[0] = sums[0] + sums[1];
}
