#pragma once

#include "binding/binding.hpp"
#include "runtime/compile.hpp"
#include "runtime/grids.hpp"
#include "runtime/plan_formulas.hpp"

namespace tileroll {

/// A recipe that is loaded and ready to be planned for. Immutable, and shared by its plans.
struct Executable {
    Executable(std::shared_ptr<const Signature> programSignature, std::shared_ptr<const Backend> targetBackend,
               const Compiled& compiled, const Schedule& schedule);

    struct Launch {
        std::shared_ptr<Entry> entry;
        portable::Grid grid;
    };

    /// The value of the Workgroups variable in a plan that is made now.
    std::int64_t limit() const;

    std::shared_ptr<const Signature> signature;
    std::shared_ptr<const Backend> backend;
    PlanFormulas formulas;
    std::vector<Launch> launches{};
    /// Whether a size or an argument depends on the Workgroups variable.
    bool countsWorkgroups;
    std::optional<std::uint32_t> firstTileStep;
    /// By symbol of the signature: the step of `formulas.values` that reads it at launch time.
    std::vector<std::optional<std::uint32_t>> scalarSteps{};
};

class IndexCheck;

Plan makePlan(std::shared_ptr<const Executable> executable, Binding& binding, const PlanOptions& options,
              std::shared_ptr<IndexCheck> indexCheck = {});

} // namespace tileroll
