// Which of several releases is opened. A library stays loaded, so each case is a process of its own.
#include "backends/sandbox.hpp"
#include "runtime/gpu/functions.hpp"
#include "runtime/gpu/vendor_library.hpp"
#include "support/partial.hpp"

#include <catch2/catch.hpp>
#include <fmt/format.h>

#include <fstream>
#include <iterator>

using namespace tileroll;
using Catch::Contains;
namespace fs = std::filesystem;

namespace {

struct Releases : Sandbox {
    std::string output(const std::string& command) const {
        const fs::path log = folder / "output";
        // NOLINTNEXTLINE(cert-env33-c)
        const int status = std::system(fmt::format("{} >'{}' 2>&1", command, log.string()).c_str());
        REQUIRE(status != -1);
        std::ifstream file(log);
        return {std::istreambuf_iterator<char>(file), {}};
    }

    std::string client(const std::string& variables, const std::string& words) const {
        return output(
            fmt::format("env -u TILEROLL_HIPRTC -u TILEROLL_HIP {} '{}' {}", variables, TILEROLL_CLIENT, words));
    }

    std::string generate(const std::string& variables, const char* example, const char* architecture) const {
        return client(variables, fmt::format("generate '{}/examples/{}' --arch {} -o '{}/out'", TILEROLL_SOURCE_DIR,
                                             example, architecture, folder.string()));
    }

    /// Makes `release`/`soname`, as a link to a file whose name ends in `minor`.
    std::string library(const char* release, const std::string& soname, const char* minor,
                        const std::string& source) const {
        const fs::path link = folder / release / soname;
        fs::create_directories(link.parent_path());
        std::ofstream(folder / "library.cpp") << "extern \"C\" {" << source << "}\n";
        REQUIRE(output(fmt::format("c++ -shared -fPIC -Wl,-soname,{} '{}/library.cpp' -o '{}{}'", soname,
                                   folder.string(), link.string(), minor))
                    .empty());
        fs::create_symlink(soname + minor, link);
        return link;
    }

    std::string hiprtc(const char* release, const std::string& major, const char* minor) const {
#define DEFINE(name, amd, nvidia, type) "void " #amd "() {}\n"
        return library(release, "libhiprtc.so." + major, minor, TILEROLL_COMPILER_FUNCTIONS(DEFINE));
    }

    /// It has one architecture, by which the client's refusal of any other names it.
    void comgr(const char* release, const std::string& major, const std::string& architecture) const {
        library(release, "libamd_comgr.so." + major, ".0",
                "void amd_comgr_get_isa_count(unsigned long* count) { *count = 1; }"
                "void amd_comgr_get_isa_name(unsigned long, const char** name) { *name = \"" +
                    architecture + "\"; }");
    }
};

} // namespace

TEST_CASE_METHOD(Releases, "hipRTC's own comgr is asked for its architectures, where a folder has two") {
    comgr("lib", "2", "gfx902");
    comgr("lib", "3", "gfx904");
    const auto [major, minor, expected] = GENERATE(table<const char*, const char*, std::string>(
        {{"6", ".3.42134", "gfx902"}, {"6", ".4.43484", "gfx904"}, {"7", ".2.53211", "gfx904"}}));
    CHECK_THAT(generate("TILEROLL_HIPRTC=" + hiprtc("lib", major, minor), "ragged_axpy.yaml", "gfx90a"),
               Contains("This one has " + expected));
}

TEST_CASE_METHOD(Releases, "hipRTC is of the same release as a runtime that the process has loaded") {
    hiprtc("new/lib", "7", ".2.53211");
    comgr("new/lib", "3", "gfx904");
    hiprtc("old/lib", "6", ".1.40091");
    comgr("old/lib", "2", "gfx902");
    const std::string runtime = library("old/lib", "libamdhip64.so.6", ".1.40091", "");
    const std::string newest = fmt::format("LD_LIBRARY_PATH='{}/new/lib'", folder.string());
    CHECK_THAT(generate(newest, "ragged_axpy.yaml", "gfx90a"), Contains("This one has gfx904"));
    CHECK_THAT(generate(newest + " LD_PRELOAD=" + runtime, "ragged_axpy.yaml", "gfx90a"),
               Contains("This one has gfx902"));
}

TEST_CASE_METHOD(Releases, "the vendors' own runtimes have every symbol that is asked of them", "[skippable]") {
    const std::string file = GENERATE(values<std::string>({
        "/usr/lib/x86_64-linux-gnu/libamdhip64.so.5",
        ENVIRONMENT_LIBRARIES "/libamdhip64.so.6",
        "/opt/rocm/lib/libamdhip64.so",
    }));
    if (!fs::exists(file)) {
        test::skip("there is no " + file);
        return;
    }
    // Only after binding them all is the library asked for a device.
    const std::string variables =
        fmt::format("LD_LIBRARY_PATH='{}' TILEROLL_HIP='{}'", fs::path(file).parent_path().string(), file);
    CHECK_THAT(client(variables, "info"), Contains(" reports hipError") || Contains("), through " + file));
}

TEST_CASE_METHOD(Releases, "the oldest NVRTC converts 8-bit floats, for which it has instructions only from sm_90",
                 "[skippable]") {
    const std::string nvrtc = ENVIRONMENT_LIBRARIES "/libnvrtc.so.12";
    if (!fs::exists(nvrtc)) {
        test::skip("there is no " + nvrtc);
        return;
    }
    const std::string architecture = GENERATE("sm_89", "sm_90");
    CHECK_THAT(generate("TILEROLL_NVRTC=" + nvrtc, "language/casts.yaml", architecture.c_str()),
               Contains("for " + architecture + ": "));
}

TEST_CASE_METHOD(Releases, "a library that is there but cannot be loaded is not called missing") {
    const LibrarySearch search{"the library", "TILEROLL_UNSET", {"libdamaged.so.1"}, {folder}, "install it"};
    CHECK_THROWS_WITH(VendorLibrary::find(search), Contains("the library was not found"));
    std::ofstream(folder / "libdamaged.so.1") << "text";
    CHECK_THROWS_WITH(VendorLibrary::find(search),
                      Contains("cannot load the library: " + (folder / "libdamaged.so.1").string()));
}
