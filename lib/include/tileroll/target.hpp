#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tileroll {

struct Target {
    enum class Kind : std::uint8_t { Cpu, Emulate, Amd, Nvidia, Sycl };
    Kind kind = Kind::Cpu;
    /// "gfx90a", "sm_90", or for `Sycl` the width of a sub-group: "sg16". Empty means the device's own, and gfx90a for
    /// `Emulate`.
    std::string architecture{};
    int device = 0;

    /// "cpu", "emulate", "amd", "nvidia", "sycl", or "auto": an AMD or NVIDIA GPU if there is one, else the CPU. Throws
    /// Error.
    static Target named(std::string_view name, std::string_view architecture = {});
};

} // namespace tileroll
