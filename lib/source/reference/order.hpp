// Scans, sorts and searches.
#pragma once

#include "program/program.hpp"
#include "reference/array.hpp"

namespace tileroll::reference {

/// `type` is that of the first term.
void scan(const ir::Scan& scanning, DataType type, const std::vector<Array>& terms, const Array& result, Mode mode);
void sort(int axis, const Array& keys, const Array& result);
void search(bool right, const Array& sorted, const Array& sought, const Array& result);

} // namespace tileroll::reference
