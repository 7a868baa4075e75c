// Not yet stable.
//
// All that transforms know of a target. They ask for a feature or a cost, never for a kind of machine, so a new one is
// a row of the table in machine.cpp.
#pragma once

#include <tileroll/target.hpp>

namespace tileroll {

struct Machine {
    enum class Vendor : std::uint8_t { Host, Amd, Nvidia, Intel };
    enum class MatrixUnit : std::uint8_t { None, Mma, MfmaOfCdna2, MfmaOfCdna3, WmmaOfRdna3, WmmaOfRdna4 };

    /// Sizes that were found by measuring.
    struct Costs {
        /// The elements of a tile of independent ones, and of a chunk of a long reduction. 0: they follow from the
        /// number of work-items.
        int tileElements = 0;
        /// A transposing tile: its largest size, the runs that it loads and stores, the longest and the shortest run
        /// worth loading, and the shortest axis worth staging.
        int stagingBytes = 0;
        int loadedRunBytes = 0;
        int storedRunBytes = 256;
        int longestRunBytes = 0;
        int shortestRunBytes = 0;
        int shortestStagedAxis = 0;
        /// The accumulators that keep additions from waiting for each other.
        int accumulators = 1;
        /// How far ahead of a run of loads to prefetch. 0: no prefetch pays.
        int prefetchBytes = 0;
        /// The same for loads that jump from run to run, which the hardware does not help with.
        int scatteredPrefetchBytes = 4096;
        /// How many workgroups to launch for each that fits: over single tensors, over a list whose tiles wait at
        /// barriers, and over any other list.
        int sharesOfTensors = 1;
        int sharesOfWaitingLists = 1;
        int sharesOfLists = 1;
        /// The rows of a product's tiles in a band that shares a factor. 1: row by row.
        int productBand = 1;
        /// How many scans or scatters, each through a row in order, keep the machine busy.
        int rowsToFill = 64;
    };

    /// For `emulate`, the vendor that is emulated.
    Vendor vendor = Vendor::Host;
    std::string architecture{};

    /// A workgroup is many work-items, with barriers and shared memory. Otherwise it is one thread with SIMD registers.
    bool hasWorkitems = false;
    int waveSize = 1;
    /// The widest access.
    int vectorBytes = 16;
    /// What an access must be aligned to, if it is that wide. 0: nothing.
    int vectorAlignment = 0;
    /// Per workgroup. On the CPU, what a tile may keep on the stack.
    int sharedBytes = 0;
    /// What a launch can have if it asks. 0: no more than that.
    int dynamicSharedBytes = 0;
    /// 0: shared memory has no banks.
    int bankBytes = 0;
    /// Per work-item, and the size of each.
    int registers = 0;
    int registerBytes = 4;
    /// Where they are known: the largest cache of a core's own, and what a launch can count on of the last level.
    std::int64_t ownCacheBytes = 0;
    std::int64_t cacheBytes = 0;
    /// In a launch of fewer bytes, the hardware keeps ahead of a long run by itself, and prefetches only slow it down.
    std::int64_t unaidedBytes = 0;
    /// From a launch of this many bytes on, stores of whole lines are faster past the cache. 0: never.
    std::int64_t streamingBytes = 0;
    int cacheLineBytes = 64;
    /// Groups of compute units, each with a cache of its own.
    int chiplets = 1;
    /// Of one kernel. 0: any number.
    int mostArguments = 0;
    MatrixUnit matrixUnit = MatrixUnit::None;

    /// The lanes of a vector can be rearranged, or folded, in a few instructions.
    bool permutesLanes = false;
    /// Stores of whole cache lines gain from bypassing the cache.
    bool streamsStores = false;
    /// Arithmetic on 32-bit indices is much cheaper than on 64-bit ones.
    bool prefersNarrowIndices = false;
    /// Values that do not fit the registers go to a near cache, at little cost.
    bool spillsCheaply = false;
    /// A tile stays in a cache of its own, so that reading it again costs less than a little more arithmetic.
    bool rereadsCheaply = false;
    /// A call costs little beside a tile's work, and no registers outside it.
    bool callsCheaply = false;
    /// A work-item passes a barrier only once its stores to memory have ended.
    bool barrierAwaitsStores = true;
    /// A float maximum that passes NaN on is one instruction.
    bool hasNanMaximum = false;
    /// One instruction adds the products of two pairs to each lane's sum: of bf16, and of 16-bit integers.
    bool hasBf16Dot = false;
    bool hasIntegerDot = false;
    /// 16 bytes can go from a tensor to shared memory without registers, while the work-item goes on.
    bool copiesAsynchronously = false;

    Costs costs{};

    int mostSharedBytes() const { return dynamicSharedBytes > 0 ? dynamicSharedBytes : sharedBytes; }
    bool prefetches() const { return costs.prefetchBytes > 0; }
};

/// Throws Error for an unknown architecture. A GPU target must name its architecture.
Machine machineFor(const Target& target);

} // namespace tileroll
