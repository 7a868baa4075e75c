// Memory and launches on the CPU. Without OpenMP, one thread runs the workgroups in turn.
#pragma once

#include "runtime/portable/threads.hpp"

#include <algorithm>
#include <cfenv>
#include <cstdint>
#include <cstring>
#include <memory>
#include <new>

namespace tileroll::portable::device {

inline std::shared_ptr<void> allocate(std::size_t bytes, void*) {
    constexpr std::align_val_t alignment{256};
    return {::operator new(bytes, alignment), [](void* memory) { ::operator delete(memory, alignment); }};
}

inline void upload(void* to, const void* from, std::size_t bytes, void*) {
    std::memcpy(to, from, bytes);
}

inline void zero(void* memory, std::size_t bytes, void*) {
    std::memset(memory, 0, bytes);
}

inline std::int64_t residentWorkgroups(const void*, int, int, void*) {
#ifdef _OPENMP
    return omp_get_max_threads();
#else
    return 1;
#endif
}

inline void launch(const void* entry, std::int64_t workgroups, int, int, void* arguments, std::int64_t work, void*) {
    const auto run = reinterpret_cast<void (*)(const void*, long long, long long)>(const_cast<void*>(entry));
    Workgroups all(workgroups);
    const auto runShare = [&](int thread, int threads) {
        // The caller's thread may flush subnormals, or round otherwise.
        std::fenv_t saved;
        std::fegetenv(&saved);
        std::fesetenv(FE_DFL_ENV);
        all.runShare(thread, threads, [&](std::int64_t workgroup) { run(arguments, workgroup, workgroups); });
        __atomic_thread_fence(__ATOMIC_SEQ_CST); // For streaming stores.
        std::fesetenv(&saved);
    };
    [[maybe_unused]] const bool parallel = workgroups > 1 && work >= leastParallelWork;
#ifdef _OPENMP
#pragma omp parallel if (parallel)
    runShare(omp_get_thread_num(), omp_get_num_threads());
#else
    runShare(0, 1);
#endif
}

} // namespace tileroll::portable::device
