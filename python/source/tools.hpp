#pragma once

#include <nanobind/nanobind.h>

namespace tileroll::python {
/// What the package asks of a program besides running it: its interface and gradients, its source, and so on.
void defineTools(nanobind::module_& module);
} // namespace tileroll::python
