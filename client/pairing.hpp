// Lists that come from checkpoints are paired by their tensors' names.
#pragma once

#include <string>
#include <vector>

namespace tileroll::client {

struct NamedList {
    std::string input;
    std::vector<std::string> names;
};

/// False for `x`, or `x.0`, `x.1` and so on, and where an item has no name: such a list is paired by position.
bool hasOwnNames(const NamedList& list);

/// For each item of `model`, the position of its partner in `list`. That has the same name, or one list adds the same
/// text around all the other's names, as in `layer.w.grad`. Lists of one item always pair.
/// Throws Error for an item without a partner.
std::vector<std::size_t> partnersIn(const NamedList& list, const NamedList& model);

} // namespace tileroll::client
