// SYCL's forms of a GPU's instructions. Those that need the kernel's `work_item` are macros.

// piece: workgroup
#define workgroup() i64(work_item.get_group(0))

// piece: workgroups
#define workgroups() i64(work_item.get_group_range(0))

// piece: workitem
#define workitem() i32(work_item.get_local_id(0))

// piece: barrier
#define barrier() sycl::group_barrier(work_item.get_group())

// piece: shuffle_xor
#define shuffle_xor(...) sycl::permute_group_by_xor(work_item.get_sub_group(), __VA_ARGS__)

// piece: opaque
INLINE i32 opaque(i32 x) { return x; }

// piece: uniform
template <class T> INLINE T uniform(T x) { return x; }

// piece: fence
INLINE void fence() { sycl::atomic_fence(sycl::memory_order::acq_rel, sycl::memory_scope::device); }

// piece: Atomic
template <class T>
using Atomic = sycl::atomic_ref<T, sycl::memory_order::relaxed, sycl::memory_scope::device,
                                sycl::access::address_space::global_space>;

// piece: atomic_add
template <class T> INLINE T atomic_add(T* p, NotDeduced<T> x) { return Atomic<T>(*p).fetch_add(x); }

// piece: read_past_cache
template <class T> INLINE T read_past_cache(const T* p) {
    if constexpr (sizeof(T) >= 4)
        return Atomic<T>(*const_cast<T*>(p)).load();
    else
        return *static_cast<const volatile T*>(p);
}

// piece: stream
template <class T> INLINE void stream(T* p, T x) { *p = x; }

// piece: prefetch
INLINE void prefetch(const void*) {}

// piece: global_pointer
// Tells the compiler which memory an address is in, which spares it a test at each access.
template <class T> INLINE T* global_pointer(i64 address) {
    return sycl::address_space_cast<sycl::access::address_space::global_space, sycl::access::decorated::no>(
               reinterpret_cast<T*>(address))
        .get();
}
