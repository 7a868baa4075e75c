// Runs the part of a kernel that hands out tiles, one workgroup after another, and none of the tiles' work. It reads
// only the graph, so it holds for any order that the transforms build.
#pragma once

#include "interpret/host_values.hpp"

namespace tileroll {

struct TileVisit {
    std::int64_t workgroup;
    std::size_t path;
    std::size_t item;
    /// Row-major among the item's tiles.
    std::int64_t position;
};

struct TileWalk {
    /// Just after `resolve_indices`.
    const KernelGraph& graph;
    /// The paths to follow, each with the tile numbers that give a position.
    std::map<std::size_t, std::vector<DimensionId>> grids;
    interpret::HostValues& host;
    std::int64_t workgroups;
};

/// A workgroup is followed until its course depends on memory, as it does after it draws a ticket.
void walkTiles(const TileWalk& walk, const std::function<void(const TileVisit&)>& visit);

} // namespace tileroll
