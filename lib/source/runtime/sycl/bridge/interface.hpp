// What tileroll asks of a SYCL runtime. `bridge.inc` answers, and is compiled where that runtime is installed.
// A failure is a std::exception. A queue is a sycl::queue*, or null for the device's own.

struct SyclProperties {
    char name[256];
    bool isGpu;
    bool hasF64;
    bool reachesHostMemory;
    /// Each is a power of two, so they are added up.
    unsigned subGroupSizes;
    int computeUnits;
    unsigned long localBytes;
    unsigned long globalBytes;
};

class SyclKernel {
public:
    virtual ~SyclKernel() = default;
    virtual int largestWorkgroup() const = 0;
    virtual int subGroupSize() const = 0;
    virtual void launch(long workgroups, int workgroupSize, const void* arguments, unsigned long bytes,
                        void* queue) = 0;
};

class SyclProgram {
public:
    virtual ~SyclProgram() = default;
    /// The caller deletes it.
    virtual SyclKernel* kernel(const char* name) = 0;
};

class SyclDevice {
public:
    virtual ~SyclDevice() = default;
    virtual SyclProperties properties() const = 0;
    /// The caller deletes it.
    virtual SyclProgram* build(const char* spirv, unsigned long bytes) = 0;
    virtual void* allocate(unsigned long bytes) = 0;
    /// Waits for every queue that has been used.
    virtual void release(void* memory) = 0;
    virtual void copy(void* to, const void* from, unsigned long bytes, void* queue) = 0;
    virtual void zero(void* memory, unsigned long bytes, void* queue) = 0;
    virtual void wait(void* queue) = 0;
};

/// The bridge's one symbol, "tileroll_open_device". The index is into sycl::device::get_devices(), as DLPack's is.
using OpenSyclDevice = SyclDevice*(int index);
