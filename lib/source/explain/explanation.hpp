#pragma once

#include "lowering/recipe.hpp"
#include "support/json.hpp"

namespace tileroll {

/// What the generator decided and why, in two forms.
struct Explanation {
    std::string text{};
    Json json{};
    std::vector<std::string> warnings{};
};

Explanation explain(const ir::Program& program, const CompileOptions& options, Coverage coverage);

} // namespace tileroll
