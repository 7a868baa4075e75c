// How many workgroups a launch has. The runtime, exported code and `explain` all ask this.
#pragma once

#include <algorithm>
#include <cstdint>

namespace tileroll::portable {

struct Grid {
    int workgroupSize = 1;
    /// Otherwise there is a workgroup for each tile, in several grids if need be.
    bool persistent = true;
    /// The most workgroups for each that can be resident.
    int oversubscription = 1;
    /// Its tiles or its memory are sized for the plan's limit, which it must then keep to.
    bool keepsToLimit = false;
    /// Its workgroups take turns on the CPU's threads, whose number can change from launch to launch.
    bool onThreads = false;
    /// The schedule's count, or 0.
    std::int64_t asked = 0;

    /// Both vendors count a grid's work-items or workgroups in 32 bits.
    /// Of dynamic shared memory, for each workgroup.
    int sharedBytes = 0;

    std::int64_t largest() const { return std::min<std::int64_t>(INT32_MAX, UINT32_MAX / workgroupSize); }

    /// The plan's limit is the greatest of its launches'.
    std::int64_t limit(std::int64_t resident) const {
        return std::clamp<std::int64_t>(asked > 0 ? asked : resident, 1, largest());
    }

    /// When planning.
    std::int64_t planned(std::int64_t resident) const {
        return persistent ? limit(onThreads || keepsToLimit ? resident : resident * oversubscription) : largest();
    }

    bool followsThreads() const { return persistent && onThreads && asked == 0; }

    /// When launching, if it `followsThreads`. Each workgroup moves enough bytes to pay for a cold prefetcher.
    std::int64_t forThreads(std::int64_t threads, std::int64_t workBytes, std::int64_t whenPlanned) const {
        constexpr std::int64_t leastBytes = 4 << 20;
        const std::int64_t each = std::clamp<std::int64_t>(workBytes / leastBytes / threads, 1, oversubscription);
        const std::int64_t wanted = threads == 1 ? 1 : threads * each;
        return keepsToLimit ? std::min(wanted, whenPlanned) : wanted;
    }
};

} // namespace tileroll::portable
