// What differs between the kinds of target, outside their machines and their backends.
#pragma once

#include <tileroll/arguments.hpp>
#include <tileroll/error.hpp>
#include <tileroll/target.hpp>
#include <tileroll/unstable/machine.hpp>

#include <algorithm>
#include <array>

namespace tileroll {

struct TargetKind {
    Target::Kind kind;
    /// As `Target::named` takes it.
    std::string_view name;
    /// Where its tensors are, and whose architectures it has. Both are the host for `cpu` and `emulate`.
    Device::Kind device = Device::Kind::Host;
    Machine::Vendor vendor = Machine::Vendor::Host;
    /// How the names of its architectures start, and the one to generate for where there is no device.
    std::string_view architecturePrefix{};
    std::string_view usualArchitecture{};
    /// Of the files that `generate` writes.
    std::string_view sourceExtension{};
    std::string_view binaryExtension{};
    /// Its compiler says how many registers a kernel takes.
    bool reportsRegisters = false;
};

inline constexpr std::array<TargetKind, 5> targetKinds{{
    {Target::Kind::Cpu, "cpu"},
    {Target::Kind::Emulate, "emulate"},
    {Target::Kind::Amd, "amd", Device::Kind::Amd, Machine::Vendor::Amd, "gfx", "gfx90a", ".hip", ".hsaco", true},
    {Target::Kind::Nvidia, "nvidia", Device::Kind::Nvidia, Machine::Vendor::Nvidia, "sm", "sm_90", ".hip", ".cubin",
     true},
    {Target::Kind::Sycl, "sycl", Device::Kind::Sycl, Machine::Vendor::Intel, "sg", "sg16", ".cpp", ".spv"},
}};

/// The first with this value in that field.
template <class Field>
const TargetKind& targetKindWith(Field TargetKind::* field, Field value) {
    const auto* found = std::ranges::find(targetKinds, value, field);
    if (found == targetKinds.end())
        throw Error("unknown kind of target or device");
    return *found;
}

inline const TargetKind& kindOf(const Target& target) {
    return targetKindWith(&TargetKind::kind, target.kind);
}

inline std::string nameOf(Target::Kind kind) {
    return std::string(targetKindWith(&TargetKind::kind, kind).name);
}

/// That of the target that runs there.
inline std::string nameOf(Device::Kind kind) {
    return std::string(targetKindWith(&TargetKind::device, kind).name);
}

inline bool runsOnGpu(const Target& target) {
    return kindOf(target).device != Device::Kind::Host;
}

inline Device deviceOf(const Target& target) {
    return {kindOf(target).device, runsOnGpu(target) ? target.device : 0};
}

} // namespace tileroll
