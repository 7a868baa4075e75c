// Memory and launches on SYCL. A stream is the address of an in-order sycl::queue, or null for one on the default
// device.
#pragma once

#include <cstdint>
#include <memory>
#include <stdexcept>

namespace tileroll::portable::device {

inline sycl::queue& queueAt(void* stream) {
    if (stream == nullptr) {
        static sycl::queue& own = *new sycl::queue(sycl::property::queue::in_order{});
        return own;
    }
    require(static_cast<sycl::queue*>(stream)->is_in_order(), "the queue must be in-order");
    return *static_cast<sycl::queue*>(stream);
}

/// Its release waits for that queue.
inline std::shared_ptr<void> allocate(std::size_t bytes, void* stream) {
    void* const memory = sycl::aligned_alloc_device(256, bytes, queueAt(stream));
    if (memory == nullptr)
        throw std::runtime_error("cannot allocate the plan's memory");
    return {memory, [queue = queueAt(stream)](void* pointer) mutable {
                queue.wait();
                sycl::free(pointer, queue);
            }};
}

inline void upload(void* to, const void* from, std::size_t bytes, void* stream) {
    queueAt(stream).memcpy(to, from, bytes).wait_and_throw();
}

inline void zero(void* memory, std::size_t bytes, void* stream) {
    queueAt(stream).memset(memory, 0, bytes);
}

inline std::int64_t residentWorkgroups(const void*, int workgroupSize, int, void* stream) {
    constexpr int workitemsPerUnit = 128;
    const sycl::device device = queueAt(stream).get_device();
    const std::int64_t units = device.get_info<sycl::info::device::max_compute_units>();
    return device.is_gpu() ? units * workitemsPerUnit / workgroupSize : units;
}

inline void launch(const void* entry, std::int64_t workgroups, int, int, void* arguments, std::int64_t, void* stream) {
    const auto submit = reinterpret_cast<void (*)(sycl::queue&, long long, const void*)>(const_cast<void*>(entry));
    submit(queueAt(stream), workgroups, arguments);
}

} // namespace tileroll::portable::device
