#include "runtime/compile.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace tileroll {
namespace {

/// Spilled bytes, then registers and bytes of shared memory beyond the schedule's: the worst of the entry points.
using Excess = std::array<int, 3>;

Excess excessOf(const Binary& binary, const Schedule& schedule) {
    Excess excess{};
    for (const auto& [entry, used] : binary.resources) {
        excess[0] = std::max(excess[0], used.spilledBytes);
        if (schedule.registers > 0)
            excess[1] = std::max(excess[1], used.registers - schedule.registers);
        if (schedule.sharedMemory > 0)
            excess[2] = std::max(excess[2], used.sharedBytes - schedule.sharedMemory);
    }
    return excess;
}

std::string describe(const Excess& excess, const Schedule& schedule) {
    if (excess[0] > 0)
        return fmt::format("no tile fits the registers: the best spills {} bytes per work-item", excess[0]);
    if (excess[1] > 0)
        return fmt::format("no tile fits {} registers: the best takes {}", schedule.registers,
                           schedule.registers + excess[1]);
    return fmt::format("no tile fits {} bytes of shared memory: the best takes {}", schedule.sharedMemory,
                       schedule.sharedMemory + excess[2]);
}

} // namespace

Compiled compileWithinBudget(const std::function<Recipe(int shrink)>& generateAt, const Backend& backend,
                             const Schedule& schedule) {
    Compiled best;
    Excess least{};
    std::string lastSource;
    for (int shrink = 0; shrink <= maxShrink; ++shrink) {
        Recipe recipe = generateAt(shrink);
        if (shrink > 0 && recipe.source == lastSource)
            break;
        lastSource = recipe.source;
        Binary binary = backend.compile(recipe.source);
        best.compilations += !binary.cached;
        if (const Excess excess = excessOf(binary, schedule); shrink == 0 || excess < least) {
            least = excess;
            best.recipe = std::move(recipe);
            best.binary = std::move(binary);
        }
        if (least == Excess{})
            return best;
    }
    best.recipe.warnings.push_back(describe(least, schedule));
    return best;
}

Compiled compileProgram(const ir::Program& program, CompileOptions options, const Backend& backend, Coverage coverage) {
    options.target = backend.target();
    return compileWithinBudget([&](int shrink) { return generate(program, options, coverage, shrink); }, backend,
                               options.schedule.value_or(program.schedule));
}

} // namespace tileroll
