#pragma once

#include "codegen/names.hpp"

#include <unordered_map>

namespace tileroll {

/// The functions that the kernels of one source call. Those that differ only in names are one.
class Functions {
public:
    /// `rest` is all that follows the name. Gives the name to call.
    const std::string& add(std::string_view wish, const std::string& rest);

    /// Each comes after those that it calls.
    const std::vector<std::string>& definitions() const { return definitions_; }

private:
    Names names_;
    std::unordered_map<std::string, std::string> byPattern_;
    std::vector<std::string> definitions_;
};

/// Of one of those definitions.
std::string declarationOf(std::string_view definition);

} // namespace tileroll
