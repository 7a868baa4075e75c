#include "runtime/compile.hpp"

#include "codegen/functions.hpp"
#include "codegen/prelude.hpp"
#include "runtime/compile_thread.hpp"
#include "support/target_kinds.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <mutex>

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

/// Files of about equal length. Each repeats the prelude, and cores may be two halves of one, so only long ones pay.
std::vector<std::string> split(const Recipe& recipe, const Target& target, int most) {
    constexpr std::size_t leastBytes = 128 << 10;
    std::vector<std::string_view> parts(recipe.kernels.begin(), recipe.kernels.end());
    std::string declarations;
    for (const std::string& function : recipe.functions)
        declarations += declarationOf(parts.emplace_back(function));
    std::size_t bytes = 0;
    for (const std::string_view part : parts)
        bytes += part.size();
    std::vector<std::string> files(std::min({static_cast<std::size_t>(most), parts.size(), bytes / leastBytes}));
    if (files.size() < 2)
        return {recipe.source};
    const auto length = [](std::string_view text) { return text.size(); };
    std::ranges::stable_sort(parts, std::greater(), length);
    for (const std::string_view part : parts)
        *std::ranges::min_element(files, {}, length) += part;
    for (std::string& file : files)
        file = withPrelude(target, machineFor(target), declarations + file);
    return files;
}

} // namespace

Compiled compileWithinBudget(const std::function<Recipe(int shrink)>& generateAt, const Backend& backend,
                             const Schedule& schedule, const std::stop_token& stop) {
    Compiled best;
    Excess least{};
    std::string lastSource;
    for (int shrink = 0; shrink <= maxShrink; ++shrink) {
        Recipe recipe = generateAt(shrink);
        if (shrink > 0 && recipe.source == lastSource)
            break;
        lastSource = recipe.source;
        Binary binary =
            backend.compile(recipe.source, {[&](int most) { return split(recipe, backend.target(), most); }, stop});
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

Compiled compileOnThisThread(const ir::Program& program, CompileOptions options, const Backend& backend,
                             const Coverage& coverage, const std::stop_token& stop) {
    options.target = backend.target();
    const auto generateAt = [&](int shrink) {
        // A caller's transform keeps what it has staged, so it serves one compile at a time.
        static std::mutex oneAtATime;
        const auto lock = options.transforms.empty() ? std::unique_lock<std::mutex>() : std::unique_lock(oneAtATime);
        return generate(program, options, coverage, shrink, stop);
    };
    return compileWithinBudget(generateAt, backend, options.schedule.value_or(program.schedule), stop);
}

Compiled compileProgram(const ir::Program& program, const CompileOptions& options, const Backend& backend,
                        const Coverage& coverage) {
    Compiled compiled;
    runOnCompileThread(describeCompile(program, backend.target()), [&](const std::stop_token& stop) {
        compiled = compileOnThisThread(program, options, backend, coverage, stop);
    });
    return compiled;
}

std::string describeCompile(const ir::Program& program, const Target& target) {
    return fmt::format("'{}' for {}{}{}", program.name, nameOf(target.kind), target.architecture.empty() ? "" : " ",
                       target.architecture);
}

} // namespace tileroll
