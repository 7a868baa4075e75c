// What lowering hands to the runtime: source text, and the plan as expressions.
#pragma once

#include "program/program.hpp"

#include <tileroll/kernel.hpp>
#include <tileroll/unstable/parameter.hpp>

namespace tileroll {

/// One kernel of the source. With the parameters laid out as a C struct, in order, its entry point is
///     extern "C" __global__ void entry(Arguments arguments)                                  on a GPU, and
///     extern "C" void entry(const Arguments* arguments, long long workgroup, long long workgroups)   on the CPU.
struct LaunchRecipe {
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
};

/// `Dense` has paths only for row-major tensors of their first type, and so compiles faster.
enum class Coverage : std::uint8_t { Dense, Complete };

struct Recipe {
    /// With its prelude: complete, and free of includes.
    std::string source;
    /// The program's, then temporaries.
    std::vector<Buffer> buffers{};
    std::vector<LaunchRecipe> launches{};
    std::vector<std::string> warnings{};
};

/// A pure function. A GPU target must name its architecture. Each step of `shrink` asks for smaller tiles, after the
/// compiler reported spills; past `maxShrink` there are none.
Recipe generate(const ir::Program& program, const CompileOptions& options, Coverage coverage, int shrink = 0);
constexpr int maxShrink = 3;

} // namespace tileroll
