// Not yet stable.
#pragma once

#include <tileroll/unstable/expression.hpp>

namespace tileroll {

/// A value that the host works out and a kernel takes. An Index is 64 bits wide.
struct Parameter {
    enum class Kind : std::uint8_t {
        /// The value itself. Plan or launch time.
        Value,
        /// A pointer to an array in the plan's memory, with the value for each item. Plan time.
        PerItem,
    };

    std::string name;
    Expr value;
    Kind kind = Kind::Value;
};

} // namespace tileroll
