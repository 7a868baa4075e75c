#include "runtime/amd/hiprtc.hpp"

#include "runtime/amd/code_object.hpp"
#include "runtime/amd/hip_runtime.hpp"
#include "runtime/gpu/vendor_library.hpp"
#include "runtime/system.hpp"

#include <tileroll/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <mutex>

namespace tileroll {
namespace {

namespace fs = std::filesystem;

/// A runtime cannot be relied on to load a newer release's code objects, so one that is in use decides.
void openHiprtcBesideRuntime() {
    for (const std::string major : {"7", "6"})
        if (const auto runtime = VendorLibrary::alreadyLoaded("libamdhip64.so." + major))
            if (const std::string name = "libhiprtc.so." + major; !VendorLibrary::alreadyLoaded(name))
                VendorLibrary::open(runtime->path().parent_path() / name);
}

VendorLibrary findHiprtc() {
    constexpr const char* variable = "TILEROLL_HIPRTC";
    if (environment(variable).empty())
        openHiprtcBesideRuntime();
    // Until ROCm 5.3 it was part of the runtime.
    return VendorLibrary::find({"hipRTC",
                                variable,
                                {"libhiprtc.so.7", "libhiprtc.so.6", "libhiprtc.so.5", "libamdhip64.so.5"},
                                rocmFolders(),
                                "install ROCm (on Debian: libamdhip64-dev, libhiprtc-builtins5, libamd-comgr-dev and "
                                "rocm-device-libs)"});
}

/// From a file's name, such as "libhiprtc.so.6.3.42134". False if that has no version.
bool isBeforeRocm64(const fs::path& library) {
    std::error_code ignored;
    const std::string name = fs::canonical(library, ignored).filename();
    return std::ranges::any_of(std::array{".so.5", ".so.6.0", ".so.6.1", ".so.6.2", ".so.6.3"},
                               [&](const char* version) { return name.find(version) != std::string::npos; });
}

/// comgr is the compiler behind hipRTC, which opens it by its soname and so gets the one that is loaded here.
VendorLibrary findComgr(const fs::path& hiprtc) {
    const char* names[] = {"libamd_comgr.so.3", "libamd_comgr.so.2", "libamd_comgr.so"};
    if (isBeforeRocm64(hiprtc)) // Both may be in one folder.
        std::swap(names[0], names[1]);
    for (const fs::path& folder : {hiprtc.parent_path(), fs::path()})
        for (const char* name : names)
            if (std::error_code ignored; folder.empty() || fs::exists(folder / name, ignored)) {
                if (const auto library = VendorLibrary::alreadyLoaded(name))
                    return *library;
                if (const auto library = VendorLibrary::open(folder / name))
                    return *library;
            }
    throw EnvironmentError(
        fmt::format("{} needs libamd_comgr, which cannot be loaded: install ROCm's comgr (on Debian, libamd-comgr-dev)",
                    hiprtc.string()));
}

std::vector<std::string> architecturesOf(const VendorLibrary& library) {
    struct {
        TILEROLL_COMGR_FUNCTIONS(TILEROLL_DECLARE_ONE)
    } functions;
    TILEROLL_COMGR_FUNCTIONS(TILEROLL_BIND_ONE)
    std::size_t count = 0;
    functions.amd_comgr_get_isa_count(&count);
    std::vector<std::string> names;
    for (std::size_t index = 0; index < count; ++index) {
        const char* triple = ""; // "amdgcn-amd-amdhsa--gfx90a"
        functions.amd_comgr_get_isa_name(index, &triple);
        const std::string name = triple;
        if (const std::size_t start = name.find("gfx"); start != std::string::npos)
            names.push_back(name.substr(start));
    }
    return names;
}

class Hiprtc : public GpuCompiler {
public:
    explicit Hiprtc(const VendorLibrary& library) : path_(library.path()) {
        auto& functions = call_;
        TILEROLL_COMPILER_FUNCTIONS(TILEROLL_BIND_AMD)
        const VendorLibrary comgr = findComgr(path_);
        architectures_ = architecturesOf(comgr);
        // hiprtcVersion says 9.0 in every release.
        identity_ = fileIdentity(path_) + fileIdentity(comgr.path());
    }

    Binary compile(const std::string& source, const std::string& architecture) const override {
        // hipRTC would end the process.
        if (std::ranges::count(architectures_, architecture.substr(0, architecture.find(':'))) == 0)
            throw EnvironmentError(fmt::format("{} cannot compile for {}: install a newer ROCm, or set TILEROLL_HIPRTC "
                                               "to a newer libhiprtc.so. This one has {}",
                                               describe(), architecture, fmt::join(architectures_, ", ")));
        // Older versions of comgr keep a compilation's state in globals.
        static std::mutex oneAtATime;
        const std::lock_guard lock(oneAtATime);
        Compilation result = run(source, {"--offload-arch=" + architecture, "-std=c++17", "-O3", "-ffp-contract=off",
                                          "-fno-strict-aliasing", "-w"});
        auto resources = resourcesOfCodeObject(result.bytes);
        return {std::move(result.bytes), std::move(resources), result.cached};
    }

    std::string describe() const override {
        std::error_code ignored;
        return fmt::format("hipRTC ({})", fs::canonical(path_, ignored).string());
    }

private:
    fs::path path_;
    std::vector<std::string> architectures_;
};

} // namespace

std::shared_ptr<const GpuCompiler> openHiprtc() {
    return std::make_shared<Hiprtc>(findHiprtc());
}

} // namespace tileroll
