#include "runtime/sycl/sycl_compiler.hpp"

#include "codegen/prelude.hpp"
#include "runtime/host_compiler.hpp"
#include "support/check.hpp"

#include <tileroll/error.hpp>

#include <fmt/format.h>

#include <cstring>
#include <filesystem>
#include <mutex>

namespace tileroll {
namespace {

constexpr const char* compilerVariable = "TILEROLL_SYCL_CXX";

constexpr std::pair<std::string_view, std::string_view> bridgeFiles[] = {
#include "sycl_bridge_files.inc"
};

// Compiling all of sycl.hpp for the host and for the device takes six times as long as these headers for the device
// alone. So each kernel becomes a free function, which needs no host code. Its arguments come as plain words, since the
// compiler would take a struct that has pointers apart.
constexpr std::string_view forDeviceOnly = R"(#include <sycl/atomic_fence.hpp>
#include <sycl/atomic_ref.hpp>
#include <sycl/builtins.hpp>
#include <sycl/ext/oneapi/free_function_queries.hpp>
#include <sycl/ext/oneapi/group_local_memory.hpp>
#include <sycl/ext/oneapi/kernel_properties/properties.hpp>
#include <sycl/group_algorithm.hpp>
#include <sycl/group_barrier.hpp>
#include <sycl/nd_item.hpp>

template <int Bytes> struct tileroll_bytes {
    unsigned words[Bytes / 4];
};
#define EXPORT_KERNEL(name, Arguments, size, shared_bytes) \
    extern "C" [[sycl::reqd_sub_group_size(WAVE_SIZE)]] \
    SYCL_EXT_ONEAPI_FUNCTION_PROPERTY((sycl::ext::oneapi::experimental::nd_range_kernel<1>)) \
    void run_##name(tileroll_bytes<(sizeof(Arguments) + 7) / 8 * 8> given) { \
        Arguments arguments; \
        __builtin_memcpy(&arguments, &given, sizeof(Arguments)); \
        const auto item = sycl::ext::oneapi::this_work_item::get_nd_item<1>(); \
        using Local = Words4[shared_bytes > 0 ? (shared_bytes + 15) / 16 : 1]; \
        Local& local = *sycl::ext::oneapi::group_local_memory_for_overwrite<Local>(item.get_group()); \
        name(item, reinterpret_cast<unsigned char*>(local), arguments); \
    }

)";

OpenSyclDevice* loadBridge() {
    const std::string compiler = syclCompilerPath();
    const std::filesystem::path libraries = std::filesystem::canonical(compiler).parent_path().parent_path() / "lib";
    std::string source;
    for (const std::string_view name : {"interface.hpp", "bridge.inc"})
        source += std::ranges::find(bridgeFiles, name, [](auto file) { return file.first; })->second;
    const CompilerCommand command{
        {compiler, "-fsycl", "-O1", "-w", "-fPIC", "-shared", "-Xlinker", "-rpath=" + libraries.string()},
        compilerVariable};
    // It is never unloaded, as the runtime has threads of its own.
    const auto* const library = new HostLibrary(compileWith(command, source));
    return reinterpret_cast<OpenSyclDevice*>(library->symbol("tileroll_open_device"));
}

} // namespace

std::string syclCompilerPath() {
    if (std::string path = findCompiler(compilerVariable, "icpx"); !path.empty())
        return path;
    throw EnvironmentError("the sycl target needs Intel's oneAPI DPC++ compiler, and there is no icpx on PATH: install "
                           "it, as conda-forge's dpcpp_linux-64 for example, or set TILEROLL_SYCL_CXX");
}

Binary compileToSpirv(const std::string& source, const std::stop_token& stop) {
    check(source.starts_with(syclInclude), "a SYCL source begins with its include");
    const CompilerCommand command{{syclCompilerPath(), "-fsycl", "-fsycl-device-only", "-fsycl-device-obj=spirv",
                                   "-fno-sycl-dead-args-optimization", "-fno-sycl-id-queries-fit-in-int", "-O2",
                                   "-fp-model=precise", "-ffp-contract=off", "-fno-strict-aliasing", "-w"},
                                  compilerVariable};
    return compileWith(command, std::string(forDeviceOnly) + source.substr(syclInclude.size()), {.stop = stop});
}

std::string spirvNameOf(const std::string& entry) {
    return "__sycl_kernel_run_" + entry;
}

bool computesInF64(std::string_view spirv) {
    // After a header of five words, a module lists its capabilities, in two words each.
    constexpr std::uint32_t opCapability = 2 << 16 | 17, float64 = 10;
    std::uint32_t words[2] = {opCapability, 0};
    for (std::size_t at = 20; at + sizeof words <= spirv.size() && words[0] == opCapability; at += sizeof words) {
        std::memcpy(words, spirv.data() + at, sizeof words);
        if (words[0] == opCapability && words[1] == float64)
            return true;
    }
    return false;
}

SyclDevice& syclDevice(int index) {
    static std::mutex mutex;
    static auto& devices = *new std::map<int, SyclDevice*>;
    const std::lock_guard lock(mutex);
    static OpenSyclDevice* const open = loadBridge();
    SyclDevice*& device = devices[index];
    try {
        device = device ? device : open(index);
    } catch (const std::exception& error) {
        throw EnvironmentError(fmt::format("SYCL cannot open device {}: {}", index, error.what()));
    }
    return *device;
}

} // namespace tileroll
