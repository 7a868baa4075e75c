#pragma once

#include "program/program.hpp"

namespace tileroll::sections {

/// The program with one name for sizes that its requirements make equal, so that the guards between them vanish.
/// It also loses the clamps that they make needless.
/// Every size keeps its value in any plan that passes the requirements.
ir::Program withEqualSizesUnified(ir::Program program);

} // namespace tileroll::sections
