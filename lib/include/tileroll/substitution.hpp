// New programs from old ones. All throw Error, and leave their arguments as they are.
#pragma once

#include <tileroll/arguments.hpp>
#include <tileroll/program.hpp>
#include <vector>

namespace tileroll {

/// Replaces a size symbol or a scalar input with a constant, for every item, so that the kernel is specialised to it.
Program fix(const Program& program, std::string_view name, Scalar value);

/// One program that does what `first` and then `second` would. `feeds` maps inputs of `second` to the outputs of
/// `first` that replace them, and that are then no longer stored unless they are in place. Other inputs that have the
/// same name in both are one input. The schedule is `second`'s.
Program fuse(const Program& first, const Program& second, const std::map<std::string, std::string>& feeds);

/// The backward pass, for the float tensors among `inputs`, or for all of them if none is named. It takes the program's
/// inputs and `grad_y` for each float output `y`, and gives `grad_x` for each of those inputs `x`.
Program gradient(const Program& program, const std::vector<std::string>& inputs = {});

} // namespace tileroll
