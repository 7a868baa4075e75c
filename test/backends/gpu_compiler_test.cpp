#include "backends/sandbox.hpp"
#include "runtime/amd/hiprtc.hpp"
#include "runtime/backend.hpp"
#include "runtime/nvidia/nvrtc.hpp"
#include "support/partial.hpp"
#include "transforms/product/matrix_instructions.hpp"

#include <tileroll/error.hpp>
#include <tileroll/unstable/machine.hpp>

#include <catch2/catch.hpp>

using namespace tileroll;
using Catch::Contains;

namespace {

// Given 1,024 work-items, a kernel has at most 128 registers.
const std::string source = R"(
extern "C" __global__ void staged(float* a) {
    __shared__ float tile[256];
    tile[threadIdx.x] = a[threadIdx.x];
    __syncthreads();
    a[threadIdx.x] = tile[255 - threadIdx.x];
}
extern "C" __global__ void indexed(float* a, int i, int j) {
    volatile float table[200];
    table[i] = a[0];
    a[0] = table[j];
}
extern "C" __global__ void __launch_bounds__(1024) crowded(volatile float* a) {
    float held[160];
    _Pragma("unroll") for (int i = 0; i < 160; ++i) held[i] = a[threadIdx.x];
    _Pragma("unroll") for (int i = 0; i < 160; ++i) a[threadIdx.x] = held[i];
}
)";

bool hasCompiler(const Target& target) {
    try {
        target.kind == Target::Kind::Amd ? openHiprtc() : openNvrtc();
        return true;
    } catch (const EnvironmentError& error) {
        test::skip(error.what());
        return false;
    }
}

} // namespace

TEST_CASE_METHOD(Sandbox, "GPU compilers need no device, and report each kernel's resources", "[skippable]") {
    const Target target = Target::named("auto", GENERATE("gfx90a", "sm_90"));
    CAPTURE(target.architecture);
    if (!hasCompiler(target))
        return;
    const Binary binary = backendFor(target)->compile(source);
    CHECK(!binary.cached);
    CHECK(binary.bytes.starts_with("\177ELF"));
    REQUIRE(binary.resources.size() == 3);
    const Resources staged = binary.resources.at("staged");
    CHECK(staged.sharedBytes == 1024);
    CHECK(staged.registers > 0);
    CHECK(staged.scratchBytes == 0);
    CHECK(binary.resources.at("indexed").scratchBytes >= 800);
    CHECK(binary.resources.at("indexed").spilledBytes == 0);
    CHECK(binary.resources.at("crowded").spilledBytes > 0);

    const Binary again = backendFor(target)->compile(source);
    CHECK(again.cached);
    CHECK((again.bytes == binary.bytes));
    CHECK(again.resources == binary.resources);

    CHECK_THROWS_AS(backendFor(target)->compile("int a = undeclared;"), InternalError);
    CHECK_THROWS_WITH(backendFor(target)->compile("int a = undeclared;"), Contains("undeclared"));
}

TEST_CASE("an architecture is compiled for or refused, and never ends the process", "[skippable]") {
    const Target target =
        Target::named("auto", GENERATE("gfx90a:sramecc+:xnack-", "gfx942", "gfx950", "gfx1100", "sm_70", "sm_121"));
    CAPTURE(target.architecture);
    if (!hasCompiler(target))
        return;
    try {
        const Binary binary = backendFor(target)->compile(R"(extern "C" __global__ void k(int* a) { *a = 1; })");
        CHECK(binary.resources.size() == 1);
    } catch (const EnvironmentError& error) {
        CHECK_THAT(error.what(), Contains("cannot compile for " + target.architecture));
    }
}

TEST_CASE("a missing GPU compiler is the machine's fault") {
    const ScopedVariable hiprtc("TILEROLL_HIPRTC", "/absent/libhiprtc.so");
    const ScopedVariable nvrtc("TILEROLL_NVRTC", "/absent/libnvrtc.so");
    CHECK_THROWS_AS(backendFor(Target::named("auto", GENERATE("gfx90a", "sm_90")))->compile(source), EnvironmentError);
}

TEST_CASE("ptxas's report on a called function is not taken for a kernel's") {
    const auto resources = resourcesInPtxasLog(R"(ptxas info    : 0 bytes gmem
ptxas info    : Compiling entry function 'k' for 'sm_90'
ptxas info    : Function properties for k
ptxas         .     32 bytes stack frame, 8 bytes spill stores, 4 bytes spill loads
ptxas info    : Used 40 registers, used 1 barriers, 32 bytes cumulative stack size, 512 bytes smem
ptxas info    : Function properties for helper
ptxas         .     0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads
)");
    CHECK(resources == std::map<std::string, Resources>{{"k", {40, 512, 32, 8}}});
}

TEST_CASE("gfx950 multiplies with gfx942's instructions") {
    const DataType type = GENERATE(DataType::F16, DataType::BF16, DataType::F32, DataType::I8);
    const auto instruction = [&](const char* architecture) {
        const DataType sum = type == DataType::I8 ? DataType::I32 : DataType::F32;
        return matrixInstructionFor(machineFor(Target::named("amd", architecture)), type, type, sum).function;
    };
    CHECK(instruction("gfx950").starts_with("mfma"));
    CHECK(instruction("gfx950") == instruction("gfx942"));
}

TEST_CASE("an architecture decides the machine") {
    const auto machine = [](const char* name, const char* architecture) {
        return machineFor(Target::named(name, architecture));
    };
    CHECK(machine("amd", "gfx90a:xnack-").architecture == "gfx90a");
    CHECK(machine("amd", "gfx942").waveSize == 64);
    CHECK(machine("amd", "gfx950").sharedBytes == 160 << 10);
    CHECK(machine("emulate", "gfx1100").waveSize == 32);
    CHECK(machine("emulate", "").architecture == "gfx90a");
    CHECK(machine("emulate", "sm_80").vendor == Machine::Vendor::Nvidia);
    CHECK(!machine("cpu", "").hasWorkitems);
    CHECK(machine("cpu", "").cacheBytes > 0);

    CHECK_THROWS_WITH(machine("nvida", ""), Contains("did you mean 'nvidia'"));
    CHECK_THROWS_WITH(machine("nvidia", "sm90"), Contains("did you mean 'sm_90'"));
    CHECK_THROWS_WITH(machine("amd", "sm_90"), Contains("of the nvidia target"));
    CHECK_THROWS_WITH(machine("amd", "gfx1100:xnack+"), Contains("takes no features"));
    CHECK_THROWS_WITH(machine("amd", "gfx90a:xnack"), Contains("+ or -"));
    CHECK_THROWS_WITH(machine("cpu", "gfx90a"), Contains("takes no architecture"));
    CHECK_THROWS_WITH(machine("amd", ""), Contains("needs an architecture"));
}
