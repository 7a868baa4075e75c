// The search, on real kernels and the user's data.
#pragma once

#include "io/tensor.hpp"
#include "tuning/search.hpp"

#include <tileroll/kernel.hpp>

namespace tileroll {

struct TuningOptions {
    /// After this many seconds no candidate is started, but for the default and the user's.
    double budget = 60;
    /// Called before each candidate with the share of the budget that is spent. False ends the search.
    std::function<bool(const SearchResult&, double spent)> progress{};
    /// For tests: a clock in seconds, and the seconds that a schedule takes in place of measuring it.
    std::function<double()> clock{};
    std::function<double(const Schedule&)> timer{};
};

/// `compile.schedule`, or else the description's, is one place to start from. `inputs` stay as they are.
SearchResult tune(const Program& program, const CompileOptions& compile, const HostArguments& inputs,
                  const TuningOptions& options);

} // namespace tileroll
