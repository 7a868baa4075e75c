// The sycl target's use of a device's limits, against a stand-in. python/tests/test_sycl.py has a real runtime.
#include "runtime/sycl/sycl_backend.hpp"

#include <tileroll/error.hpp>

#include <catch2/catch.hpp>

using namespace tileroll;
using Catch::Contains;

namespace {

struct StandIn : SyclDevice {
    struct Kernel : SyclKernel {
        int largestWorkgroup() const override { return 128; }
        int subGroupSize() const override { return 16; }
        void launch(long, int, const void*, unsigned long, void*) override {}
    };
    struct Program : SyclProgram {
        SyclKernel* kernel(const char*) override { return new Kernel; }
    };

    SyclProperties properties() const override { return has; }
    SyclProgram* build(const char*, unsigned long) override { return new Program; }
    void* allocate(unsigned long) override { return nullptr; }
    void release(void*) override {}
    void copy(void*, const void*, unsigned long, void*) override {}
    void zero(void*, unsigned long, void*) override {}
    void wait(void*) override { throw std::runtime_error("the device was lost"); }

    std::shared_ptr<Backend> backend(const std::string& architecture = "") {
        return makeSyclBackend({Target::Kind::Sycl, architecture}, [this]() -> SyclDevice& { return *this; });
    }

    SyclProperties has{"Small GPU", true, false, false, 8 | 16 | 32, 96, 64 << 10, 1 << 30};
};

/// The start of a module that asks for these capabilities.
Binary spirvWith(const std::vector<std::uint32_t>& capabilities) {
    std::vector<std::uint32_t> words{0x07230203, 0x10000, 0, 1, 0};
    for (const std::uint32_t capability : capabilities)
        words.insert(words.end(), {0x20011, capability});
    return {std::string(reinterpret_cast<const char*>(words.data()), 4 * words.size())};
}

} // namespace

TEST_CASE("a SYCL device gives the width of its sub-groups") {
    StandIn device;
    CHECK(device.backend()->target().architecture == "sg16");
    device.has.subGroupSizes = 32 | 64;
    CHECK(device.backend()->target().architecture == "sg32");
    CHECK_THROWS_WITH(device.backend("sg16")->load(spirvWith({})), "Small GPU has no sub-groups of 16");
    device.has.subGroupSizes = 64;
    CHECK_THROWS_AS(device.backend(), EnvironmentError);
}

TEST_CASE("a SYCL device without f64 refuses only the kernels that use it") {
    constexpr std::uint32_t addresses = 4, kernel = 6, float64 = 10, int64 = 11;
    StandIn device;
    CHECK_NOTHROW(device.backend()->load(spirvWith({addresses, kernel, int64})));
    CHECK_THROWS_WITH(device.backend()->load(spirvWith({addresses, float64, int64})),
                      Contains("f64, which Small GPU lacks"));
    device.has.hasF64 = true;
    CHECK_NOTHROW(device.backend()->load(spirvWith({addresses, float64})));
}

TEST_CASE("a SYCL device's other limits and its failures are errors that name them") {
    StandIn device;
    const auto entry = device.backend()->load(spirvWith({}))->entry("k");
    CHECK(entry->residentWorkgroups(256) == 48);
    CHECK_NOTHROW(entry->launch({.workgroupSize = 128}));
    CHECK_THROWS_WITH(entry->launch({.workgroupSize = 256}), Contains("128 work-items"));
    CHECK_THROWS_WITH(device.backend("sg32")->load(spirvWith({}))->entry("k"), Contains("sub-groups of 32"));
    CHECK_THROWS_WITH(device.backend()->allocate(8), Contains("cannot allocate 8 bytes"));
    CHECK_THROWS_WITH(device.backend()->synchronize(), Contains("the device was lost"));
    device.has.localBytes = 16 << 10;
    CHECK_THROWS_WITH(device.backend()->load(spirvWith({})), Contains("local memory"));
}
