// Which workgroup takes which tile of which tensor, by the numbers of a real plan.
#pragma once

#include "io/tensor.hpp"
#include "transforms/distribute/tile_numbering.hpp"

#include <tileroll/kernel.hpp>

namespace tileroll {

/// The tiles of one item in one section.
struct ItemTiles {
    std::string caption;
    /// The tensors that they touch: "x f32[33, 31]".
    std::vector<std::string> tensors{};
    /// Slowest first: each tile number's name and count.
    std::vector<std::pair<std::string, std::int64_t>> numbers{};
    std::int64_t count = 0;
    /// For each of the first tiles, row-major, the workgroups that are sure to work on it.
    std::vector<std::vector<std::int64_t>> takers{};
    /// Its sizes are in device memory, so it stands for a whole section and has no numbers.
    bool isUnplanned = false;
};

struct LaunchTiles {
    std::string name;
    Dealing dealing = Dealing::OneEach;
    /// Then the plan's tiles are runs of steps, which cut across those of the tensors.
    bool streamsK = false;
    std::int64_t tiles = 0;
    std::int64_t workgroups = 0;
    /// The first few of each section, and how many more there are.
    std::vector<ItemTiles> items{};
    std::size_t itemsLeftOut = 0;
};

struct TileMap {
    /// What planned it: the emulator stands in for a GPU that is not there.
    std::string target;
    std::vector<LaunchTiles> launches{};
};

/// Compiles and plans, and launches nothing.
TileMap mapTiles(const Program& program, CompileOptions options, const HostArguments& inputs);

/// As HTML with inline SVG.
std::string drawTiles(const TileMap& map);

} // namespace tileroll
