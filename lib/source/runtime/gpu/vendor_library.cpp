#include "runtime/gpu/vendor_library.hpp"

#include "runtime/system.hpp"

#include <tileroll/error.hpp>

#include <fmt/format.h>

#include <dlfcn.h>
#include <link.h>

namespace tileroll {

VendorLibrary VendorLibrary::find(const LibrarySearch& search) {
    if (const std::string chosen = environment(search.variable); !chosen.empty()) {
        if (const auto library = open(chosen))
            return *library;
        throw EnvironmentError(
            fmt::format("cannot load {} from where {} says: {}", search.title, search.variable, dlerror()));
    }
    for (const std::string& name : search.names)
        if (const auto library = alreadyLoaded(name))
            return *library;
    std::string refusal;
    for (const std::string& name : search.names) {
        if (const auto library = open(name))
            return *library;
        for (const std::filesystem::path& folder : search.folders) {
            if (std::error_code ignored; !folder.is_absolute() || !std::filesystem::exists(folder / name, ignored))
                continue;
            if (const auto library = open(folder / name))
                return *library;
            refusal = dlerror();
        }
    }
    if (!refusal.empty())
        throw EnvironmentError(fmt::format("cannot load {}: {}", search.title, refusal));
    throw EnvironmentError(fmt::format("{} was not found (looked for {}): {}, or set {} to its file", search.title,
                                       fmt::join(search.names, ", "), search.advice, search.variable));
}

std::optional<VendorLibrary> VendorLibrary::open(const std::filesystem::path& file) {
    void* handle = dlopen(file.c_str(), RTLD_LAZY | RTLD_LOCAL);
    return handle != nullptr ? std::optional(VendorLibrary(handle)) : std::nullopt;
}

std::optional<VendorLibrary> VendorLibrary::alreadyLoaded(const std::string& soname) {
    void* handle = dlopen(soname.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    return handle != nullptr ? std::optional(VendorLibrary(handle)) : std::nullopt;
}

std::filesystem::path VendorLibrary::path() const {
    link_map* map = nullptr;
    dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&map));
    return map->l_name;
}

void* VendorLibrary::symbol(const char* name) const {
    void* address = dlsym(handle_, name);
    if (address == nullptr)
        throw EnvironmentError(
            fmt::format("{} has no function {}: it is too old, or another library", path().string(), name));
    return address;
}

} // namespace tileroll
