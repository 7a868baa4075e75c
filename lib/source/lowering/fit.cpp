#include "lowering/fit.hpp"

#include "transforms/finalise.hpp"
#include "transforms/finalise/check_budget.hpp"

#include <tileroll/error.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

namespace tileroll {
namespace {

/// A step of shrinking, lowered.
struct Attempt {
    Fitted fitted;
    /// The first launch that is over its budget, or better one that cannot run at all.
    std::optional<std::size_t> offender{};
    Estimate estimate{};
};

Attempt lowerAt(const ir::Program& program, const CompileOptions& options, Coverage coverage, int shrink,
                const Observer& observer) {
    Attempt attempt;
    const auto watch = [&](const std::string& name, const std::vector<KernelGraph>& graphs,
                           const std::vector<Outcome>& outcomes) {
        for (std::size_t i = 0; i < outcomes.size(); ++i) {
            if (!outcomes[i].isWarning)
                continue;
            if (name != checkBudgetName) {
                attempt.fitted.warnings.push_back(outcomes[i].note);
            } else if (attempt.estimate.mayStillRun) {
                attempt.offender = i;
                attempt.estimate = estimateResources(graphs[i]);
            }
        }
        if (observer)
            observer(name, graphs, outcomes);
    };
    attempt.fitted.graphs = lower(program, options, coverage, shrink, watch);
    return attempt;
}

std::string choicesOf(const KernelGraph& graph) {
    std::vector<std::string> choices;
    int section = -1;
    for (const Path& path : graph.paths)
        if (std::exchange(section, path.section) != path.section)
            for (const std::string& note : path.notes)
                if (std::ranges::count(choices, note) == 0)
                    choices.push_back(note);
    return fmt::to_string(fmt::join(choices, ", "));
}

} // namespace

Fitted lowerToFit(const ir::Program& program, const CompileOptions& options, Coverage coverage, int shrink,
                  const Observer& observer) {
    const Schedule& schedule = options.schedule ? *options.schedule : program.schedule;
    // Smaller tiles have other loops than those that the directives name.
    const bool isExplicit = !schedule.tile.empty() || !schedule.loops.empty();
    const int lastStep = schedule.loops.empty() ? maxShrink : 0;
    std::vector<Rejected> rejected;
    for (int step = 0;;) {
        Attempt attempt = lowerAt(program, options, coverage, step, observer);
        if (attempt.offender) {
            const KernelGraph& graph = attempt.fitted.graphs[*attempt.offender];
            const std::string& excess = attempt.estimate.excess;
            if (isExplicit)
                throw Error(fmt::format("{} does not fit with the schedule's {}: {}", graph.name,
                                        schedule.tile.empty() ? "loops" : "tile", excess));
            if (step < lastStep) {
                rejected.push_back({step++, choicesOf(graph), excess});
                continue;
            }
            const std::string message = fmt::format("no tile of {} fits: with the smallest, {}", graph.name, excess);
            if (!attempt.estimate.mayStillRun)
                throw Error(message);
            attempt.fitted.warnings.push_back(message);
        } else if (shrink > 0 && step < lastStep) {
            step = std::min(step + std::exchange(shrink, 0), lastStep);
            continue;
        }
        attempt.fitted.rejected = std::move(rejected);
        return std::move(attempt.fitted);
    }
}

} // namespace tileroll
