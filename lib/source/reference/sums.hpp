// Reductions and matrix products, added up in more precision than a kernel has.
#pragma once

#include "reference/array.hpp"

#include <tileroll/unstable/buffer.hpp>

namespace tileroll::reference {

/// Over the axes along which `result` has size 1 and `operand` has not. `type` is the value's own.
void reduce(ReduceKind kind, DataType type, const Array& operand, const Array& result, Mode mode);

struct Factor {
    Array array;
    /// The value's own, to which it is rounded first.
    DataType type;
    /// It may be attention's weights, which may be rounded before they are normalised, or not at all.
    bool roundsLoosely = false;
};

void multiply(const Factor& left, const Factor& right, DataType type, const Array& result, Mode mode);

} // namespace tileroll::reference
