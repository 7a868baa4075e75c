// Choosing a target, and making its backend.
#include "runtime/amd/hip_runtime.hpp"
#include "runtime/backend.hpp"
#include "runtime/nvidia/cuda_driver.hpp"
#include "support/nearest_name.hpp"
#include "support/target_kinds.hpp"

#include <tileroll/error.hpp>
#include <tileroll/unstable/machine.hpp>

#include <fmt/format.h>

namespace tileroll {
namespace {

using Kind = Target::Kind;

Kind kindNamed(std::string_view name, std::string_view architecture) {
    if (name == "auto" && architecture.empty())
        return hasAmdGpu() ? Kind::Amd : hasNvidiaGpu() ? Kind::Nvidia : Kind::Cpu;
    std::vector<std::string> known = {"auto"};
    for (const TargetKind& row : targetKinds) {
        const bool ownsArchitecture =
            !row.architecturePrefix.empty() && architecture.starts_with(row.architecturePrefix);
        if (name == "auto" ? ownsArchitecture : name == row.name)
            return row.kind;
        known.emplace_back(row.name);
    }
    // Checking the architecture then says which ones there are.
    if (name == "auto")
        return Kind::Amd;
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

std::string foundOrWhyNot(const std::function<std::string()>& find) {
    try {
        return find();
    } catch (const Error& error) {
        return error.what();
    }
}

std::shared_ptr<Backend> backendFor(const Target& target) {
    checkArchitecture(target);
    switch (target.kind) {
    case Kind::Cpu: return makeCpuBackend(target);
    case Kind::Emulate: return makeEmulateBackend({Kind::Emulate, machineFor(target).architecture});
    case Kind::Amd: return makeAmdBackend(target);
    case Kind::Nvidia: return makeNvidiaBackend(target);
    case Kind::Sycl: return makeSyclBackend(target);
    }
    throw Error("unknown kind of target");
}

} // namespace tileroll
