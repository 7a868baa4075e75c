#include "runtime/grids.hpp"

#include <algorithm>

namespace tileroll {
namespace {

/// Directly, or as the address of a temporary whose size depends on it.
bool usesLimit(const Recipe& recipe, const Expr& e) {
    return std::ranges::any_of(variablesOf(e), [&](const Expr& used) {
        const Variable& variable = *used.asVariable();
        if (variable.origin != Origin::Address || variable.id < 0)
            return variable.origin == Origin::Workgroups;
        return std::ranges::any_of(recipe.buffers.at(std::size_t(variable.id)).shape,
                                   [](const Axis& axis) { return dependsOn(axis.size, workgroupLimit()); });
    });
}

} // namespace

std::vector<portable::Grid> gridsOf(const Recipe& recipe, const Target& target, const Schedule& schedule) {
    const auto isLimited = [&](const Parameter& parameter) { return usesLimit(recipe, parameter.value); };
    std::vector<portable::Grid> grids;
    for (const LaunchRecipe& launch : recipe.launches)
        grids.push_back(
            {.workgroupSize = launch.workgroupSize,
             .persistent = launch.persistent,
             .oversubscription = launch.oversubscription,
             .keepsToLimit = usesLimit(recipe, launch.tiles) || std::ranges::any_of(launch.parameters, isLimited),
             .onThreads = target.kind == Target::Kind::Cpu,
             .asked = schedule.workgroups,
             .sharedBytes = launch.dynamicSharedBytes});
    return grids;
}

} // namespace tileroll
