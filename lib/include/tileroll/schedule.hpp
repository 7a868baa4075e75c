#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tileroll {

enum class TileOrder : std::uint8_t { Default, Strided, Blocked, Dynamic };

/// How to run a program. Zero or empty leaves a choice to the generator.
struct Schedule {
    bool persistent = true;
    /// The most to launch; on `cpu`, threads.
    std::int64_t workgroups = 0;
    int workgroupSize = 0;
    TileOrder tileOrder = TileOrder::Default;
    bool streamK = false;
    /// Elements per tile: one number, or one per tiled axis with the innermost last.
    std::vector<std::int64_t> tile{};
    /// The most elements in one access.
    int vector = 0;
    /// The most 32-bit registers per work-item and bytes of shared memory per workgroup.
    int registers = 0;
    int sharedMemory = 0;
    /// Directives for single loops, in order: "split n 4".
    std::vector<std::string> loops{};
    bool keepTrivialLoops = false;
    /// Optimising transforms to leave out, by name.
    std::vector<std::string> skip{};
    /// From this many elements on, an item with a short axis may compile a size class. Negative: never.
    std::int64_t sizeClasses = 0;
    /// On a GPU, scatters may add floats with atomic instructions, so that their bits can differ from launch to launch.
    bool atomics = false;

    /// Sets a key of a description's `schedule` block from its YAML text. Throws Error.
    void set(std::string_view key, std::string_view value);
    bool operator==(const Schedule&) const = default;
};

} // namespace tileroll
