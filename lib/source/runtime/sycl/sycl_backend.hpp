#pragma once

#include "runtime/sycl/sycl_compiler.hpp"

namespace tileroll {

/// `device` is called when one is first needed.
std::shared_ptr<Backend> makeSyclBackend(const Target& target, std::function<SyclDevice&()> device);

} // namespace tileroll
