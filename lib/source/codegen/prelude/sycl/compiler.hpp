// SYCL 2020. A kernel is a function of its work-item, and `submit` puts it on a queue.

// piece: INLINE
#define INLINE inline __attribute__((always_inline))

// piece: UNROLL
#define UNROLL _Pragma("unroll")

// piece: FROM_C FROM_C_F32
#define FROM_C(name) sycl::name
#define FROM_C_F32(name) sycl::name

// piece: KERNEL
#define KERNEL(size) INLINE void

// piece: LARGE_KERNEL
#define LARGE_KERNEL KERNEL

// piece: PARAMETER work_item local_memory
#define PARAMETER(T) const sycl::nd_item<1>&work_item, unsigned char *local_memory, const T

// piece: SHARED
#define SHARED(T, name, count) T* const name = reinterpret_cast<T*>(local_memory)

// piece: Words2 Words4
struct alignas(8) Words2 {
    unsigned words[2];
};
struct alignas(16) Words4 {
    unsigned words[4];
};

// piece: COPY_BYTES
#define COPY_BYTES __builtin_memcpy

// piece: EXPORT_KERNEL submit
#ifndef EXPORT_KERNEL
template <auto kernel> void submit(sycl::queue& queue, long long workgroups, const void* arguments);

#define EXPORT_KERNEL(name, Arguments, size, shared_bytes)                                                             \
    template <> void submit<name>(sycl::queue & queue, long long workgroups, const void* given) {                      \
        const Arguments arguments = *static_cast<const Arguments*>(given);                                             \
        queue.submit([&](sycl::handler& handler) {                                                                     \
            const sycl::local_accessor<Words4> local((shared_bytes + 15) / 16, handler);                               \
            handler.parallel_for(sycl::nd_range<1>(workgroups * size, size),                                           \
                                 [=](sycl::nd_item<1> item) [[sycl::reqd_sub_group_size(WAVE_SIZE)]] {                 \
                                     Words4* const words = local.get_multi_ptr<sycl::access::decorated::no>().get();   \
                                     name(item, reinterpret_cast<unsigned char*>(words), arguments);                   \
                                 });                                                                                   \
        });                                                                                                            \
    }
#endif
