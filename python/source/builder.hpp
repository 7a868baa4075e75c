#pragma once

#include <nanobind/nanobind.h>

namespace tileroll::python {

/// ProgramBuilder, for the back end of torch.compile.
void defineBuilder(nanobind::module_& module);

} // namespace tileroll::python
