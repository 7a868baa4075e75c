// The derivatives of the operations on elements. To add one, add a case.
#pragma once

#include <tileroll/unstable/expression.hpp>

namespace tileroll::gradients {
/// How much `e` changes when `variable` changes by `change`, in the compute type of `e`; no expression for 0. Where a
/// select takes the other side the result is 0, whatever infinities that side holds.
Expr changeOf(const Expr& e, const Expr& variable, const Expr& change);
} // namespace tileroll::gradients
