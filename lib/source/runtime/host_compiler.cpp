#include "runtime/host_compiler.hpp"

#include "runtime/cache.hpp"
#include "runtime/child_processes.hpp"
#include "runtime/system.hpp"

#include <tileroll/error.hpp>
#include <tileroll/unstable/machine.hpp>

#include <fmt/format.h>

#include <atomic>
#include <cerrno>
#include <cstring>
#include <dlfcn.h>
#include <fcntl.h>
#include <sstream>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace tileroll {
namespace {

namespace fs = std::filesystem;

/// All that -march=native can see.
std::string processorIdentity() {
    std::string identity = fmt::format("{:x} {:x}", getauxval(AT_HWCAP), getauxval(AT_HWCAP2));
#ifdef __x86_64__
    const std::pair<unsigned, unsigned> leaves[] = {{0, 0}, {1, 0}, {7, 0}, {7, 1}, {13, 0}, {0x80000001, 0}};
    for (const auto& [leaf, subleaf] : leaves) {
        unsigned a = 0, b = 0, c = 0, d = 0;
        __get_cpuid_count(leaf, subleaf, &a, &b, &c, &d);
        // Only in leaf 7 is `b` features; in leaf 1 it is the number of the core that asks.
        identity += fmt::format(" {:x} {:x} {:x} {:x}", a, leaf == 7 ? b : 0, c, d);
    }
#endif
    return identity;
}

std::vector<std::string> standardOptions() {
    std::vector<std::string> options = {
        "-std=c++17", "-march=native",
        // The generator has vectorised, unrolled, hoisted and shared. What -O2 adds to that gains nothing, and takes
        // time that is quadratic in a loop's length. g++ counts vzeroupper among the expensive optimisations.
        "-O1", "-fexpensive-optimizations", "-falign-functions=32", "-falign-loops=32",
        // The arithmetic is exactly what the generator wrote, and may be vectorised. With -fno-trapping-math, g++ 12
        // would make float(int(-0.5)) a negative zero.
        "-ffp-contract=off", "-fno-math-errno", "-fno-strict-aliasing", "-fwrapv",
        // With no C++ runtime, start files or libc to search, linking takes half the time.
        "-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics", "-fno-stack-protector", "-fno-plt", "-nostdlib",
        "-fPIC", "-fno-semantic-interposition", "-shared", "-Wl,-Bsymbolic", "-pipe", "-w"};
    if (machineFor(Target{}).vectorBytes == 64)
        options.emplace_back("-mprefer-vector-width=512");
    return options;
}

class TemporaryFolder {
public:
    TemporaryFolder() {
        const std::string parent = environment("TMPDIR");
        path_ = (parent.empty() ? "/tmp" : parent) + "/tileroll-XXXXXX";
        if (mkdtemp(path_.data()) == nullptr)
            throw EnvironmentError(fmt::format("cannot make a folder like {} for the compiler: {}; set TMPDIR", path_,
                                               std::strerror(errno)));
    }
    TemporaryFolder(const TemporaryFolder&) = delete;
    TemporaryFolder& operator=(const TemporaryFolder&) = delete;
    ~TemporaryFolder() {
        std::error_code ignored;
        fs::remove_all(path_, ignored);
    }

    std::string file(std::string_view name) const { return (fs::path(path_) / name).string(); }

private:
    std::string path_;
};

std::string contentsOf(const std::string& path) {
    return File(open(path.c_str(), O_RDONLY | O_CLOEXEC)).read().value_or("");
}

/// Runs the compiler once for each of `outputs`, side by side, and gives the contents of the last.
std::string makeFiles(const TemporaryFolder& folder, std::string_view variable, std::vector<ChildProcess> compilers,
                      const std::vector<std::string>& outputs, const std::stop_token& stop) {
    for (std::size_t i = 0; i < compilers.size(); ++i) {
        compilers[i].command.insert(compilers[i].command.end(), {"-o", outputs[i]});
        compilers[i].log = outputs[i] + ".log";
    }
    runSideBySide(compilers, stop);
    std::string made;
    for (std::size_t i = 0; i < compilers.size(); ++i) {
        const auto& [command, logFile, status] = compilers[i];
        if (made = contentsOf(outputs[i]); status == 0 && !made.empty())
            continue;
        const std::string log = contentsOf(logFile).substr(0, 8000);
        if (log.find(folder.file("kernel")) != std::string::npos && log.find(".cpp:") != std::string::npos)
            throw InternalError(fmt::format("internal error: {} refused the generated source:\n{}", command[0], log));
        throw EnvironmentError(fmt::format("the C++ compiler {} {}; {} chooses another\n{}", command[0],
                                           WIFSIGNALED(status) ? "was killed" : "made no library", variable, log));
    }
    return made;
}

Compilation runCompiler(const CompilerCommand& command, const std::vector<std::string>& sources,
                        const std::stop_token& stop) {
    const TemporaryFolder folder;
    const auto compilerOf = [&](const std::vector<std::string>& words) {
        ChildProcess compiler{command.words, ""};
        compiler.command.insert(compiler.command.end(), words.begin(), words.end());
        return compiler;
    };
    std::vector<std::string> inputs;
    for (const std::string& source : sources) {
        const std::string& input = inputs.emplace_back(folder.file(fmt::format("kernel{}.cpp", inputs.size())));
        if (!File(open(input.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR)).write(source))
            throw EnvironmentError(fmt::format("cannot write {}: {}; set TMPDIR", input, std::strerror(errno)));
    }
    if (inputs.size() > 1) {
        std::vector<ChildProcess> compilers;
        for (std::string& input : inputs) {
            compilers.push_back(compilerOf({"-c", input}));
            input += ".o";
        }
        makeFiles(folder, command.variable, std::move(compilers), inputs, stop);
    }
    inputs.insert(inputs.end(), command.libraries.begin(), command.libraries.end());
    return {makeFiles(folder, command.variable, {compilerOf(inputs)}, {folder.file("kernel.so")}, stop)};
}

/// A spelling of the descriptor's path that this process has not used: `dlopen` answers a path that it has seen with
/// the library that it loaded then, and descriptors are reused.
std::string freshPathOf(const File& file) {
    static std::atomic<std::uint64_t> loads = 0;
    std::string path = "/proc/self/fd";
    for (std::uint64_t bits = ++loads; bits != 0; bits >>= 1)
        path += (bits & 1) != 0 ? "/." : "//.";
    return fmt::format("{}/{}", path, file.descriptor());
}

} // namespace

std::string findCompiler(const char* variable, const std::string& usualName) {
    const std::string chosen = environment(variable);
    const std::string name = chosen.empty() ? usualName : chosen;
    const std::string searchPath = environment("PATH");
    std::istringstream folders(name.find('/') != std::string::npos ? "."
                               : searchPath.empty()                ? "/usr/bin"
                                                                   : searchPath);
    for (std::string folder; std::getline(folders, folder, ':');) {
        std::error_code ignored;
        const fs::path path = fs::absolute(fs::path(folder) / name, ignored);
        if (fs::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0)
            return path.string();
    }
    if (!chosen.empty())
        throw EnvironmentError(fmt::format("{} is '{}', which is no program; it takes no options", variable, chosen));
    return "";
}

std::string hostCompilerPath() {
    if (std::string path = findCompiler("TILEROLL_CXX", "c++"); !path.empty())
        return path;
    throw EnvironmentError("the cpu and emulate targets need a C++ compiler, and there is no c++ on PATH: install g++ "
                           "or clang, or set TILEROLL_CXX");
}

Binary compileWith(const CompilerCommand& compiler, const std::string& source, const CompileControl& control) {
    static const std::string processor = processorIdentity();
    std::vector<std::string> key = compiler.words;
    key.insert(key.end(), {fileIdentity(compiler.words[0]), processor, source});
    Compilation compilation = Cache::ofUser().obtain(key, [&] {
        return runCompiler(compiler, control.split ? control.split(usableProcessors()) : std::vector{source},
                           control.stop);
    });
    return {.bytes = std::move(compilation.bytes), .cached = compilation.cached};
}

Binary compileForHost(const std::string& source, const std::vector<std::string>& options,
                      const CompileControl& control) {
    std::vector<std::string> command = standardOptions();
    command.insert(command.begin(), hostCompilerPath());
    command.insert(command.end(), options.begin(), options.end());
    return compileWith({command, "TILEROLL_CXX", {"-lm", "-lgcc"}}, source, control);
}

// From memory, so that neither a folder mounted noexec nor a later change to the cache can matter.
HostLibrary::HostLibrary(const Binary& binary) {
    const File file(memfd_create("tileroll-kernel", MFD_CLOEXEC));
    if (file.descriptor() < 0 || !file.write(binary.bytes))
        throw EnvironmentError(fmt::format("cannot hold a compiled kernel in memory: {}", std::strerror(errno)));
    void* handle = dlopen(freshPathOf(file).c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle == nullptr)
        throw EnvironmentError(fmt::format("cannot load a compiled kernel: {}", dlerror()));
    handle_ = std::shared_ptr<void>(handle, dlclose);
}

void* HostLibrary::symbol(const std::string& name) const {
    void* address = dlsym(handle_.get(), name.c_str());
    if (address == nullptr)
        throw InternalError(fmt::format("internal error: the compiled kernel has no symbol '{}'", name));
    return address;
}

} // namespace tileroll
