// The host's C++ compiler, as a function from source to a shared library: TILEROLL_CXX, or else `c++`.
#pragma once

#include "runtime/backend.hpp"

namespace tileroll {

/// Compiles C++17 that includes nothing, through the disk cache; a hit starts no process. The options follow, and so
/// can override, `-O2 -march=native`, no contraction, wrapping integers, no strict aliasing and no exceptions.
/// The library may call libc, libm, libmvec and libgcc but not the C++ runtime, and its globals have no destructors.
Binary compileForHost(const std::string& source, const std::vector<std::string>& options = {},
                      const CompileControl& control = {});

/// The path of that compiler. Throws EnvironmentError if there is none.
std::string hostCompilerPath();

/// The program that an environment variable names, or else the usual one on PATH. Empty if there is neither.
std::string findCompiler(const char* variable, const std::string& usualName);

struct CompilerCommand {
    /// The compiler's path, and its options.
    std::vector<std::string> words;
    /// The environment variable that chooses it.
    std::string_view variable;
    std::vector<std::string> libraries{};
};

/// Any compiler that takes a C++ file and `-o`, through the disk cache.
Binary compileWith(const CompilerCommand& compiler, const std::string& source, const CompileControl& control = {});

/// A result of `compileForHost`, loaded. Each load has its own copy of the library's globals.
class HostLibrary {
public:
    explicit HostLibrary(const Binary& binary);

    /// Throws InternalError if there is none.
    void* symbol(const std::string& name) const;

private:
    /// Copies of this object share the library, and the last unloads it.
    std::shared_ptr<void> handle_;
};

} // namespace tileroll
