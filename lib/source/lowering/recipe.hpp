// What lowering hands to the runtime: source text, and the plan as expressions.
#pragma once

#include "lowering/coverage.hpp"
#include "program/program.hpp"

#include <tileroll/kernel.hpp>
#include <tileroll/unstable/parameter.hpp>

#include <stop_token>

namespace tileroll {

/// One kernel of the source. With the parameters laid out as a C struct, in order, its entry point is
///     extern "C" __global__ void entry(Arguments arguments)                                  on a GPU, and
///     extern "C" void entry(const Arguments* arguments, long long workgroup, long long workgroups)   on the CPU.
struct LaunchRecipe {
    /// Launches that differ only in their arguments have the same.
    std::string entry;
    std::vector<Parameter> parameters{};
    /// Plan time, over all items. A launch with none is skipped.
    Expr tiles{};
    int workgroupSize = 1;
    /// True: any number of workgroups from 1 to min(tiles, Workgroups) does all the work, in any order.
    /// False: a workgroup per tile, counted from FirstTile.
    bool persistent = true;
    /// Plan time: roughly the bytes that it moves. The CPU starts no threads for little work.
    Expr work{};
    /// As the graph's, but 1 on `emulate`.
    int oversubscription = 1;
    /// The shared memory that each workgroup must be given, beyond what the kernel declares.
    int dynamicSharedBytes = 0;
};

struct Recipe {
    /// With its prelude: complete, and free of includes.
    std::string source;
    /// The program's, then temporaries.
    std::vector<Buffer> buffers{};
    std::vector<LaunchRecipe> launches{};
    std::vector<std::string> warnings{};
    /// The kernels of `source` and the functions that they call, each by itself and with no prelude.
    std::vector<std::string> kernels{};
    std::vector<std::string> functions{};
};

/// A pure function. A GPU target must name its architecture. Each step of `shrink` asks for smaller tiles, after the
/// compiler reported spills; past `maxShrink` there are none. Once asked to stop, it throws Error after the transform
/// that it is in.
Recipe generate(const ir::Program& program, const CompileOptions& options, const Coverage& coverage, int shrink = 0,
                const std::stop_token& stop = {});
constexpr int maxShrink = 3;

} // namespace tileroll
