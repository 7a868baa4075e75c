// What the vendors' compilers make of the examples: evidence about the code, for GPUs that the tests do not have.
// AMD code objects are disassembled, and for NVIDIA the PTX is read. TILEROLL_ALL_EXAMPLES=1 checks every example.
#include "runtime/cache.hpp"
#include "runtime/compile.hpp"
#include "runtime/gpu/functions.hpp"
#include "runtime/gpu/vendor_library.hpp"
#include "runtime/system.hpp"
#include "support/partial.hpp"
#include "support/run.hpp"
#include "support/scratch_folder.hpp"

#include <catch2/catch.hpp>
#include <fmt/format.h>

#include <set>
#include <sstream>

using namespace tileroll;
using namespace tileroll::test;

namespace {

using Names = std::set<std::string>;

const Names representative = {"adamw.yaml", "layouts/to_nhwc.yaml", "reductions/rms_norm.yaml", "matmul/grouped.yaml"};

/// Their descriptions divide by values that only the data gives.
const Names dividing = {"language/integers.yaml"};
/// NVIDIA's sin and cos keep a table on the stack for huge arguments.
const Names trigonometric = {"language/functions.yaml"};
/// It reads every other byte, and down columns.
const Names withoutWideLoads = {"language/space_to_depth.yaml", "layouts/quantize.yaml"};
/// One stores a value per row. In the other's two layouts, only four bytes lie together in both.
const Names withoutWideStores = {"reductions/classifier.yaml", "layouts/quantize.yaml"};
/// MFMA leaves a lane four columns of the result, which in f16 are 8 bytes.
const Names withoutWideStoresOnAmd = {"matmul/linear_gelu.yaml"};
/// NVIDIA's matrix cores do not take f32.
const std::string multipliedInLanes = "matmul/grouped.yaml";

/// Counts of instructions.
struct Census {
    int wideLoads = 0;
    int wideStores = 0;
    int divisions = 0;
    int matrix = 0;
};

Census censusOf(const std::string& assembly) {
    Census census;
    std::istringstream lines(assembly);
    for (std::string line; std::getline(lines, line);) {
        const auto has = [&](std::initializer_list<const char*> words) {
            return std::ranges::any_of(words, [&](const char* word) { return line.find(word) != std::string::npos; });
        };
        const bool isWidePtx = has({".v4.u32", ".v4.f32", ".v4.b32", ".v2.u64", ".v2.f64", ".v2.b64"});
        census.wideLoads += has({"global_load_dwordx4", "cp.async.cg"}) || (has({"ld.global"}) && isWidePtx);
        census.wideStores += has({"global_store_dwordx4"}) || (has({"st.global"}) && isWidePtx);
        // AMD has no such instruction: these mark its 32- and 64-bit sequences. ptxas multiplies for a constant.
        census.divisions += has({"v_rcp_iflag_f32", "0x5f7ffffc"}) ||
                            (has({"div.s", "div.u", "rem.s", "rem.u"}) && line.at(line.rfind(' ') + 1) == '%');
        census.matrix += has({"v_mfma_", "mma.sync"});
    }
    return census;
}

std::optional<std::string> disassembled(const Binary& binary) {
    const ScratchFolder folder;
    folder.write("code", binary.bytes);
    for (const char* tool : {"llvm-objdump-19", "llvm-objdump"})
        if (std::system(fmt::format("{0} -d '{1}' > '{1}.s' 2>&1", tool, folder / "code").c_str()) == 0)
            return folder.read("code.s");
    return std::nullopt;
}

/// From the NVRTC that the backend has opened.
std::string ptxOf(const std::string& source) {
    const auto library = VendorLibrary::find({"NVRTC", "TILEROLL_NVRTC", {"libnvrtc.so.13", "libnvrtc.so.12"}, {}, ""});
    const auto compile = [&] {
        CompilerFunctions functions;
        TILEROLL_COMPILER_FUNCTIONS(TILEROLL_BIND_NVIDIA)
        library.bind(functions.binarySize, "nvrtcGetPTXSize");
        library.bind(functions.binary, "nvrtcGetPTX");
        const char* options[] = {"--gpu-architecture=compute_90", "--std=c++17", "--fmad=false"};
        void* program = nullptr;
        std::size_t size = 0;
        REQUIRE(functions.create(&program, source.c_str(), "kernel.hip", 0, nullptr, nullptr) == 0);
        REQUIRE(functions.compile(program, std::size(options), options) == 0);
        REQUIRE(functions.binarySize(program, &size) == 0);
        Compilation ptx{std::string(size, '\0')};
        functions.binary(program, ptx.bytes.data());
        functions.destroy(&program);
        return ptx;
    };
    return Cache::ofUser().obtain({"PTX", fileIdentity(library.path()), source}, compile).bytes;
}

std::optional<Census> censusOf(const Target& target, const std::string& source, const Binary& binary) {
    const auto assembly = target.kind == Target::Kind::Amd ? disassembled(binary) : ptxOf(source);
    return assembly ? std::optional(censusOf(*assembly)) : std::nullopt;
}

/// Whether the tools for this architecture are here. If so, the census must see each thing in a kernel that has it.
bool canRead(const Backend& backend) {
    const auto census = [&](const char* body) {
        const std::string source =
            fmt::format("struct alignas(16) Four {{ int a, b, c, d; }};\n"
                        "extern \"C\" __global__ void k(Four* f, int* i, long long* l) {{ {}; }}",
                        body);
        return censusOf(backend.target(), source, backend.compile(source));
    };
    try {
        const auto narrow = census("i[threadIdx.x] /= i[99]");
        if (!narrow) {
            skip("llvm-objdump is not installed");
            return false;
        }
        const Census wide = *census("f[threadIdx.x] = f[threadIdx.x + 99]; i[threadIdx.x] /= 7");
        CHECK(narrow->divisions > 0);
        CHECK(census("l[threadIdx.x] %= l[99]")->divisions > 0);
        CHECK(narrow->wideLoads + narrow->wideStores + narrow->matrix + wide.divisions == 0);
        CHECK(wide.wideLoads * wide.wideStores == 1);
        return true;
    } catch (const EnvironmentError& error) {
        skip(error.what());
        return false;
    }
}

void checkExample(const std::string& example, const Backend& backend) {
    CAPTURE(example);
    const bool isAmd = backend.target().kind == Target::Kind::Amd;
    const Compiled compiled =
        compileProgram(Case::example(example).program().ir(), {backend.target()}, backend, Coverage::Dense);
    REQUIRE(compiled.binary.resources.size() == compiled.recipe.kernels.size());
    for (const auto& [entry, resources] : compiled.binary.resources) {
        CAPTURE(entry, resources.registers);
        CHECK(resources.spilledBytes == 0);
        if (isAmd || !trigonometric.contains(example))
            CHECK(resources.scratchBytes == 0);
    }
    const Census census = *censusOf(backend.target(), compiled.recipe.source, compiled.binary);
    if (!withoutWideLoads.contains(example))
        CHECK(census.wideLoads > 0);
    if (!withoutWideStores.contains(example) && !(isAmd && withoutWideStoresOnAmd.contains(example)))
        CHECK(census.wideStores > 0);
    // AMD gives the grid in work-items, so each kernel divides once to count its workgroups.
    if (!dividing.contains(example))
        CHECK(census.divisions <= (isAmd ? std::ssize(compiled.recipe.launches) : 0));
    if ((example.starts_with("matmul/") || example.starts_with("attention/")) &&
        (isAmd || example != multipliedInLanes))
        CHECK(census.matrix > 0);
}

/// Nothing, after saying that the test is skipped, if the tools are not here.
std::optional<std::string> amdCodeOf(const Case& c, const std::string& architecture) {
    const auto backend = backendFor(Target::named("amd", architecture));
    try {
        const auto code = disassembled(compileProgram(c.program().ir(), c.options, *backend, Coverage::Dense).binary);
        if (!code)
            skip("llvm-objdump is not installed");
        return code;
    } catch (const EnvironmentError& error) {
        skip(error.what());
        return std::nullopt;
    }
}

} // namespace

TEST_CASE("AMD's code rounds to f16 by itself, never inside a multiply-add", "[skippable]") {
    const Case c("inputs: {a: 'f16[n]', b: 'f16[n]', x: 'f32[n]', s: 'f32[n]'}\n"
                 "compute: |\n  q = (a / b).to(f16)\n  p = (x * s).to(f16)\noutputs: [q, p]\n");
    if (const auto code = amdCodeOf(c, GENERATE("gfx90a", "gfx942", "gfx1100"))) {
        CHECK(code->find("v_cvt_f16_f32") != std::string::npos);
        CHECK(code->find("v_fma_mixlo_f16") == std::string::npos);
        CHECK(code->find("v_fma_mixhi_f16") == std::string::npos);
    }
}

TEST_CASE("AMD's code ends its stores and its write-back before it counts them as done", "[skippable]") {
    Case c = Case::example("reductions/columns.yaml");
    const auto code = amdCodeOf(c.schedule("tile_order", "dynamic"), GENERATE("gfx90a", "gfx942"));
    if (!code)
        return;
    int atomics = 0;
    bool isWritingBack = false, isStoring = false, storesPassedBarrier = false;
    std::istringstream lines(*code);
    for (std::string line; std::getline(lines, line);) {
        const auto has = [&](const char* word) { return line.find(word) != std::string::npos; };
        const bool waits = has("vmcnt(0)");
        isWritingBack = has("buffer_wbl2") || (isWritingBack && !waits);
        isStoring = has("global_store") || (isStoring && !waits);
        storesPassedBarrier = has("s_barrier") ? isStoring : storesPassedBarrier;
        if (has("global_atomic")) {
            ++atomics;
            CHECK_FALSE(isWritingBack);
            CHECK_FALSE(storesPassedBarrier);
        }
    }
    CHECK(atomics > 0);
}

TEST_CASE("the examples' GPU code has no spills and no division, and has wide accesses and matrix instructions",
          "[skippable]") {
    const std::string architecture = GENERATE("gfx90a", "gfx942", "sm_90");
    CAPTURE(architecture);
    const auto backend = backendFor(Target::named("auto", architecture));
    if (!canRead(*backend))
        return;
    for (const std::string& example : examples())
        if (!environment("TILEROLL_ALL_EXAMPLES").empty() || representative.contains(example))
            checkExample(example, *backend);
}
