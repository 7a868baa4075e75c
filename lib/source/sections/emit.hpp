#pragma once

#include "sections/draft.hpp"
#include "sections/temporaries.hpp"

namespace tileroll::sections {

/// Names a draft's axes, reads and reductions, and gives each access its stored type and its condition.
Section emitSection(const Draft& draft, Temporaries& temporaries);

} // namespace tileroll::sections
