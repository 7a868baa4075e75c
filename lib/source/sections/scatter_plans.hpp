// A scatter is a new value, but should cost only what it writes. So it overwrites its base wherever nothing can tell:
// where all that reads the base ends up in the scatter. A chain of them then shares one buffer, which is the output's
// if the last is stored as it is. That may be an input that is updated in place, such as a cache.
#pragma once

#include "program/program.hpp"

#include <map>
#include <optional>
#include <set>

namespace tileroll::sections {

struct ScatterPlan {
    /// It writes into the memory that holds its base. Otherwise that is copied first.
    bool overwritesBase = false;
    /// The output in whose memory it works, if it needs no temporary.
    std::optional<int> buffer{};
    /// It must follow all other launches, which read what it overwrites.
    bool isLast = false;
    /// The operands that must be in temporaries before it starts, since they read what it or a later launch overwrites.
    std::set<ir::ValueId> heldOperands{};
};

std::map<ir::ValueId, ScatterPlan> planScatters(const ir::Program& program);

} // namespace tileroll::sections
