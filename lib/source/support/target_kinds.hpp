// What differs between the kinds of target, outside their backends.
#pragma once

#include <tileroll/arguments.hpp>
#include <tileroll/target.hpp>

namespace tileroll {

/// As `Target::named` takes it: "cpu", "amd".
std::string nameOf(Target::Kind kind);

/// Where its tensors are: the host for `cpu` and `emulate`.
Device deviceOf(const Target& target);

inline bool runsOnGpu(const Target& target) {
    return deviceOf(target).kind != Device::Kind::Host;
}

} // namespace tileroll
