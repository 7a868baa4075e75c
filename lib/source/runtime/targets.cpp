// The table of targets, and choosing one.
#include "runtime/targets.hpp"

#include "runtime/amd/hip_runtime.hpp"
#include "runtime/backend.hpp"
#include "runtime/nvidia/cuda_driver.hpp"
#include "support/nearest_name.hpp"

#include <tileroll/error.hpp>
#include <tileroll/unstable/machine.hpp>

#include <fmt/format.h>

namespace tileroll {
namespace {

using Kind = Target::Kind;

struct Row {
    Kind kind;
    std::string_view name;
    Device::Kind device;
    std::shared_ptr<Backend> (*makeBackend)(const Target&);
};

constexpr Row targets[] = {
    {Kind::Cpu, "cpu", Device::Kind::Host, makeCpuBackend},
    {Kind::Emulate, "emulate", Device::Kind::Host,
     [](const Target& target) { return makeEmulateBackend({Kind::Emulate, machineFor(target).architecture}); }},
    {Kind::Amd, "amd", Device::Kind::Amd, makeAmdBackend},
    {Kind::Nvidia, "nvidia", Device::Kind::Nvidia, makeNvidiaBackend},
    {Kind::Sycl, "sycl", Device::Kind::Sycl, makeSyclBackend},
};

const Row& rowOf(Kind kind) {
    for (const Row& row : targets)
        if (row.kind == kind)
            return row;
    throw Error("unknown kind of target");
}

Kind kindNamed(std::string_view name, std::string_view architecture) {
    if (name == "auto") {
        if (!architecture.empty())
            return architecture.starts_with("sm")   ? Kind::Nvidia
                   : architecture.starts_with("sg") ? Kind::Sycl
                                                    : Kind::Amd;
        return hasAmdGpu() ? Kind::Amd : hasNvidiaGpu() ? Kind::Nvidia : Kind::Cpu;
    }
    std::vector<std::string> known = {"auto"};
    for (const Row& row : targets) {
        if (name == row.name)
            return row.kind;
        known.emplace_back(row.name);
    }
    throw Error(fmt::format("unknown target '{}'{}", name, suggestion(name, known)));
}

void checkArchitecture(const Target& target) {
    if (!target.architecture.empty())
        machineFor(target);
}

} // namespace

Target Target::named(std::string_view name, std::string_view architecture) {
    Target target{.kind = kindNamed(name, architecture), .architecture = std::string(architecture)};
    checkArchitecture(target);
    return target;
}

std::string nameOf(Target::Kind kind) {
    return std::string(rowOf(kind).name);
}

Device deviceOf(const Target& target) {
    const Device::Kind kind = rowOf(target.kind).device;
    return {kind, kind == Device::Kind::Host ? 0 : target.device};
}

std::string foundOrWhyNot(const std::function<std::string()>& find) {
    try {
        return find();
    } catch (const Error& error) {
        return error.what();
    }
}

std::shared_ptr<Backend> backendFor(const Target& target) {
    checkArchitecture(target);
    return rowOf(target.kind).makeBackend(target);
}

} // namespace tileroll
