#pragma once

#include "lowering/recipe.hpp"

#include <tileroll/unstable/transform.hpp>

namespace tileroll {

/// The built-in transforms, in order.
std::vector<std::shared_ptr<Transform>> standardTransforms();

/// The launches that `lower` starts from.
Launches launchesOf(const ir::Program& program, const Target& target, const Schedule& schedule);

/// Of all the short sizes that an `item` has, those that its size class fixes: none if the general path suits it.
FixedSizes sizesToFix(const Launches& launches, const Target& target, const Schedule& schedule,
                      const std::vector<DataType>& types, const Coverage::SizeClass& item);

/// Called with all the launches' graphs and what the transform made of each: first for "lower", with no outcomes.
using Observer = std::function<void(const std::string& transform, const std::vector<KernelGraph>& graphs,
                                    const std::vector<Outcome>& outcomes)>;

/// A graph per launch, through every transform and ready to print.
std::vector<KernelGraph> lower(const ir::Program& program, const CompileOptions& options, Coverage coverage,
                               int shrink = 0, const Observer& observer = {});

} // namespace tileroll
