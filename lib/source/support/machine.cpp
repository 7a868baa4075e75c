#include "support/nearest_name.hpp"
#include "support/target_kinds.hpp"

#include <tileroll/error.hpp>
#include <tileroll/unstable/machine.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <fstream>
#include <string>
#include <unistd.h>
#include <vector>

namespace tileroll {
namespace {

using Vendor = Machine::Vendor;
using Unit = Machine::MatrixUnit;

Machine anyCpu() {
    return {.sharedBytes = 1 << 20,
            .registers = 32,
            .registerBytes = 16,
            .permutesLanes = true,
            .streamsStores = true,
            .spillsCheaply = true,
            .rereadsCheaply = true,
            .callsCheaply = true,
            .costs = {.tileElements = 16384,
                      .loadedRunBytes = 1024,
                      .longestRunBytes = 1024,
                      .shortestRunBytes = 128,
                      .accumulators = 2,
                      .sharesOfTensors = 32,
                      .sharesOfWaitingLists = 32,
                      .sharesOfLists = 32}};
}

Machine anyGpu(Vendor vendor, int waveSize, int sharedKiB, int registers, Unit unit) {
    return {.vendor = vendor,
            .hasWorkitems = true,
            .waveSize = waveSize,
            .vectorAlignment = 16,
            .sharedBytes = sharedKiB << 10,
            .bankBytes = 4,
            .registers = registers,
            .cacheLineBytes = 128,
            // Kernel arguments are portable up to 4 KB.
            .mostArguments = 500,
            .matrixUnit = unit,
            .prefersNarrowIndices = true,
            .costs = {.stagingBytes = 16384,
                      .longestRunBytes = 1 << 30,
                      .shortestRunBytes = 64,
                      .shortestStagedAxis = 8,
                      .productBand = 8,
                      .rowsToFill = 4096}};
}

Machine amd(int waveSize, Unit unit = Unit::None, int chiplets = 1, int sharedKiB = 64) {
    Machine machine = anyGpu(Vendor::Amd, waveSize, sharedKiB, 256, unit);
    machine.chiplets = chiplets;
    machine.barrierAwaitsStores = false;
    return machine;
}

Machine nvidia(Unit unit) {
    Machine machine = anyGpu(Vendor::Nvidia, 32, 48, 255, unit);
    machine.hasNanMaximum = true;
    machine.copiesAsynchronously = unit == Unit::Mma;
    // The least that any of them has, so that a kernel for sm_80 also runs on sm_86.
    machine.dynamicSharedBytes = unit == Unit::Mma ? 99 << 10 : 0;
    machine.costs.sharesOfTensors = 256;
    machine.costs.sharesOfWaitingLists = 16;
    return machine;
}

/// What SYCL promises of any device, with sub-groups of a given width.
Machine sycl(int waveSize) {
    Machine machine = anyGpu(Vendor::Intel, waveSize, 32, 128, Unit::None);
    // Kernel arguments are portable up to 1 KB.
    machine.mostArguments = 128;
    return machine;
}

struct Family {
    Machine machine;
    /// What may follow a name, with + or -, in this order: "gfx90a:sramecc+:xnack-".
    std::vector<std::string> features;
    std::vector<std::string> names;
};

const std::vector<Family>& families() {
    static const std::vector<Family> table = {
        {amd(64), {"xnack"}, {"gfx900", "gfx902", "gfx904", "gfx909", "gfx90c"}},
        {amd(64), {"sramecc", "xnack"}, {"gfx906", "gfx908"}},
        {amd(64, Unit::MfmaOfCdna2), {"sramecc", "xnack"}, {"gfx90a"}},
        {amd(64, Unit::MfmaOfCdna3, 8), {"sramecc", "xnack"}, {"gfx942"}},
        {amd(64, Unit::MfmaOfCdna3, 8, 160), {"sramecc", "xnack"}, {"gfx950"}},
        {amd(32), {"xnack"}, {"gfx1010", "gfx1011", "gfx1012", "gfx1013"}},
        {amd(32), {}, {"gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036"}},
        {amd(32, Unit::WmmaOfRdna3), {}, {"gfx1100", "gfx1101", "gfx1102", "gfx1103"}},
        {amd(32, Unit::WmmaOfRdna3), {}, {"gfx1150", "gfx1151", "gfx1152", "gfx1153"}},
        {amd(32, Unit::WmmaOfRdna4), {}, {"gfx1200", "gfx1201"}},
        {nvidia(Unit::None), {}, {"sm_70", "sm_72", "sm_75"}},
        {nvidia(Unit::Mma), {}, {"sm_80", "sm_86", "sm_87", "sm_88", "sm_89"}},
        {nvidia(Unit::Mma), {}, {"sm_90", "sm_90a", "sm_100", "sm_101", "sm_103", "sm_110", "sm_120", "sm_121"}},
        {sycl(8), {}, {"sg8"}},
        {sycl(16), {}, {"sg16"}},
        {sycl(32), {}, {"sg32"}},
    };
    return table;
}

const Family& familyOf(const std::string& name) {
    std::vector<std::string> known;
    for (const Family& family : families()) {
        if (std::ranges::count(family.names, name) != 0)
            return family;
        known.insert(known.end(), family.names.begin(), family.names.end());
    }
    const std::string nearest = nearestName(name, known);
    throw Error(fmt::format("unknown architecture '{}'; {}known: {}", name,
                            nearest.empty() ? "" : "did you mean '" + nearest + "'? ", fmt::join(known, ", ")));
}

// hipRTC aborts the process on a feature that the architecture lacks.
void checkFeatures(const Family& family, const std::string& name, std::string_view suffix) {
    for (const std::string& feature : family.features)
        if (suffix.starts_with(":" + feature + "+") || suffix.starts_with(":" + feature + "-"))
            suffix.remove_prefix(feature.size() + 2);
    if (suffix.empty())
        return;
    if (family.features.empty())
        throw Error(fmt::format("the architecture {} takes no features, but has '{}'", name, suffix));
    throw Error(fmt::format("cannot read '{}' after {}: its features are {}, in that order, each with + or -", suffix,
                            name, fmt::join(family.features, " and ")));
}

// sysconf adds up the separate caches of a chiplet processor, so it is only the second choice.
std::int64_t cacheBytesAt(int level) {
    std::int64_t kibibytes = 0;
    if (std::ifstream(fmt::format("/sys/devices/system/cpu/cpu0/cache/index{}/size", level)) >> kibibytes)
        return kibibytes << 10;
    return std::max(sysconf(level == 2 ? _SC_LEVEL2_CACHE_SIZE : _SC_LEVEL3_CACHE_SIZE), 0L);
}

Machine hostMachine() {
    Machine machine = anyCpu();
    machine.ownCacheBytes = std::max<std::int64_t>(cacheBytesAt(2), 256 << 10);
    machine.cacheBytes = cacheBytesAt(3) > 0 ? cacheBytesAt(3) : 8 << 20;
    machine.streamingBytes = machine.cacheBytes;
    // A staged tile and the rows that pass through it share a core's cache. A larger cache is also further away.
    const auto own =
        int(std::bit_floor(std::uint64_t(std::clamp<std::int64_t>(machine.ownCacheBytes, 1 << 20, 2 << 20))));
    machine.costs.stagingBytes = own / 16;
    machine.costs.prefetchBytes = own / 1024;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
        machine.vectorBytes = 64;
    else if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        machine.vectorBytes = 32;
    // The shared cache of AMD's processors is several times as fast as a Xeon's.
    if (__builtin_cpu_is("amd"))
        machine.unaidedBytes = machine.cacheBytes;
    const std::int64_t cores = std::max(sysconf(_SC_NPROCESSORS_ONLN), 1L);
    // From Sapphire Rapids on, a core reaches its Xeon's shared cache little faster than memory, and a virtual machine
    // sees all of it but has only a share.
    if (__builtin_cpu_supports("avx512fp16")) {
        const std::int64_t ownCaches = machine.ownCacheBytes * cores;
        machine.cacheBytes = std::min(machine.cacheBytes, 12 * ownCaches);
        machine.streamingBytes = std::min(machine.cacheBytes, 2 * ownCaches);
        // Loads and streaming stores share its few buffers, and overlap only if they take short turns.
        machine.costs.loadedRunBytes = 64;
        machine.costs.longestRunBytes = 4096;
    }
    // A core of a Skylake or Cascade Lake Xeon streams more slowly than it stores what it has prefetched, which counts
    // until there are cores enough to fill the memory's channels.
    constexpr int coresToFillMemory = 12;
    if (machine.vectorBytes == 64 && !__builtin_cpu_supports("avx512vbmi")) {
        if (cores < coresToFillMemory)
            machine.streamingBytes = 0;
        machine.costs.shortestRunBytes = 256;
    }
    machine.registers = machine.vectorBytes == 64 ? 32 : 16;
    machine.registerBytes = machine.vectorBytes;
    machine.hasBf16Dot = machine.vectorBytes == 64 && __builtin_cpu_supports("avx512bf16");
    machine.hasIntegerDot = machine.vectorBytes >= 32;
#endif
    return machine;
}

} // namespace

Machine machineFor(const Target& target) {
    if (target.kind == Target::Kind::Cpu) {
        if (!target.architecture.empty())
            throw Error(fmt::format("the cpu target takes no architecture; '{}' needs emulate, amd, nvidia or sycl",
                                    target.architecture));
        static const Machine host = hostMachine();
        return host;
    }
    std::string architecture = target.architecture;
    if (architecture.empty() && target.kind == Target::Kind::Emulate)
        architecture = "gfx90a";
    if (architecture.empty())
        throw Error("a GPU target needs an architecture, such as gfx90a or sm_90");

    const std::string name = architecture.substr(0, architecture.find(':'));
    const Family& family = familyOf(name);
    checkFeatures(family, name, std::string_view(architecture).substr(name.size()));
    if (const TargetKind& own = targetKindWith(&TargetKind::vendor, family.machine.vendor);
        target.kind != own.kind && target.kind != Target::Kind::Emulate)
        throw Error(
            fmt::format("{} is an architecture of the {} target, not of {}", name, own.name, nameOf(target.kind)));
    Machine machine = family.machine;
    machine.architecture = name;
    return machine;
}

} // namespace tileroll
