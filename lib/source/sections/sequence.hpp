// Puts the drafts of a program into launches. Each goes one after the latest temporary that it reads, and in-place
// outputs go last. If one would then race with a read, they get a launch of their own, and those that still race read
// a copy.
#pragma once

#include "sections/fuser.hpp"

namespace tileroll::sections {

/// The sections of each launch.
using Sequence = std::vector<std::vector<Draft>>;

Sequence sequenceDrafts(const ir::Program& program, Temporaries& temporaries, Fuser& fuser);

} // namespace tileroll::sections
