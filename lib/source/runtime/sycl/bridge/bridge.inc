// Follows interface.hpp in one source.
#include <sycl/sycl.hpp>

#include <mutex>
#include <unordered_set>

namespace {

namespace extension = sycl::ext::oneapi::experimental;
using Bundle = sycl::kernel_bundle<sycl::bundle_state::executable>;

class Device : public SyclDevice {
public:
    explicit Device(const sycl::device& device) : device_(device), own_(device, sycl::property::queue::in_order{}) {}

    SyclProperties properties() const override {
        SyclProperties found{};
        device_.get_info<sycl::info::device::name>().copy(found.name, sizeof found.name - 1);
        found.isGpu = device_.is_gpu();
        found.hasF64 = device_.has(sycl::aspect::fp64);
        found.reachesHostMemory = device_.has(sycl::aspect::usm_system_allocations);
        for (const std::size_t size : device_.get_info<sycl::info::device::sub_group_sizes>())
            found.subGroupSizes |= size;
        found.computeUnits = device_.get_info<sycl::info::device::max_compute_units>();
        found.localBytes = device_.get_info<sycl::info::device::local_mem_size>();
        found.globalBytes = device_.get_info<sycl::info::device::global_mem_size>();
        return found;
    }

    SyclProgram* build(const char* spirv, unsigned long bytes) override;

    void* allocate(unsigned long bytes) override { return sycl::aligned_alloc_device(256, bytes, own_); }

    void release(void* memory) override {
        const std::lock_guard lock(mutex_);
        own_.wait();
        for (sycl::queue queue : used_)
            queue.wait();
        sycl::free(memory, own_);
    }

    void copy(void* to, const void* from, unsigned long bytes, void* queue) override {
        queueAt(queue).memcpy(to, from, bytes);
    }
    void zero(void* memory, unsigned long bytes, void* queue) override { queueAt(queue).memset(memory, 0, bytes); }
    void wait(void* queue) override { queueAt(queue).wait_and_throw(); }

    sycl::queue& queueAt(void* address) {
        if (address == nullptr)
            return own_;
        sycl::queue& queue = *static_cast<sycl::queue*>(address);
        const std::lock_guard lock(mutex_);
        if (used_.count(queue) == 0) {
            if (!queue.is_in_order() || queue.get_device() != device_ || queue.get_context() != own_.get_context())
                throw std::invalid_argument("the queue must be in-order, and have the kernel's device and that "
                                            "device's default context");
            used_.insert(queue);
        }
        return queue;
    }

    const sycl::device& device() const { return device_; }

private:
    sycl::device device_;
    sycl::queue own_;
    std::mutex mutex_;
    std::unordered_set<sycl::queue> used_;
};

class Kernel : public SyclKernel {
public:
    Kernel(Device& device, const sycl::kernel& kernel) : device_(device), kernel_(kernel) {}

    int largestWorkgroup() const override {
        return kernel_.get_info<sycl::info::kernel_device_specific::work_group_size>(device_.device());
    }

    int subGroupSize() const override {
        return kernel_.get_info<sycl::info::kernel_device_specific::compile_sub_group_size>(device_.device());
    }

    void launch(long workgroups, int size, const void* arguments, unsigned long bytes, void* queue) override {
        device_.queueAt(queue).submit([&](sycl::handler& handler) {
            handler.set_arg(0, extension::raw_kernel_arg(arguments, bytes));
            handler.parallel_for(sycl::nd_range<1>(workgroups * size, size), kernel_);
        });
    }

private:
    Device& device_;
    sycl::kernel kernel_;
};

class Program : public SyclProgram {
public:
    Program(Device& device, const Bundle& bundle) : device_(device), bundle_(bundle) {}
    SyclKernel* kernel(const char* name) override { return new Kernel(device_, bundle_.ext_oneapi_get_kernel(name)); }

private:
    Device& device_;
    Bundle bundle_;
};

SyclProgram* Device::build(const char* spirv, unsigned long bytes) {
    const auto* const first = reinterpret_cast<const std::byte*>(spirv);
    auto source = extension::create_kernel_bundle_from_source(own_.get_context(), extension::source_language::spirv,
                                                              std::vector<std::byte>(first, first + bytes));
    const extension::build_options rounding(device_.get_backend() == sycl::backend::opencl
                                                ? "-cl-fp32-correctly-rounded-divide-sqrt"
                                                : "-ze-fp32-correctly-rounded-divide-sqrt");
    return new Program(*this, extension::build(source, {device_}, extension::properties{rounding}));
}

} // namespace

extern "C" SyclDevice* tileroll_open_device(int index) {
    const std::vector<sycl::device> devices = sycl::device::get_devices();
    if (index < 0 || index >= int(devices.size()))
        throw std::runtime_error("it has " + std::to_string(devices.size()) +
                                 " devices: install Intel's GPU driver, or intel-opencl-rt to run on the CPU, and put "
                                 "the compiler's lib folder in LD_LIBRARY_PATH");
    return new Device(devices[index]);
}
