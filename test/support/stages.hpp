// Looks at a small program on either side of a transform.
//
//     Stages stages({"x: f32[M, N]", "y = x.T", "M: 9, N: 7"}, cpu(), {{"tile", "[8, 8]"}});
//     CHECK(widest(stages.after("vectorise").loads("x")) == 4);
//
// Each run fails the test if the verifier finds a fault, or if the reference does not accept the results.
#pragma once

#include "support/run.hpp"
#include "support/run_graph.hpp"

#include <tileroll/unstable/transform.hpp>

namespace tileroll::test {

/// A description whose output is `y`. Semicolons separate inputs, and statements.
struct Sketch {
    std::string inputs;
    std::string compute;
    std::string sample;

    Case toCase() const;
};

using ScheduleKeys = std::vector<std::pair<std::string, std::string>>;

/// Waves of 32. Stages gives it workgroups of 64, and the CPU vectors of 4, unless the schedule says otherwise.
Target gpu();

class Stages {
public:
    Stages(const Sketch& sketch, const Target& target, const ScheduleKeys& schedule = {});
    Stages(Case given, const Target& target);

    /// Of the first launch.
    const KernelGraph& graphBefore(std::string_view transform) const { return graphs_[position(transform) - 1].at(0); }
    const KernelGraph& graphAfter(std::string_view transform) const { return graphs_[position(transform)].at(0); }
    const tileroll::Outcome& outcome(std::string_view transform) const { return outcomes_[position(transform)].at(0); }

    Record before(std::string_view transform) const { return run(graphs_[position(transform) - 1]); }
    Record after(std::string_view transform) const { return run(graphs_[position(transform)]); }
    Record finished() const { return run(graphs_.back()); }
    /// On fresh inputs, with the schedule's workgroups or 3. Dots are expanded first.
    Record run(std::vector<KernelGraph> graphs) const;

private:
    std::size_t position(std::string_view transform) const;

    Case case_;
    std::vector<std::string> names_;
    std::vector<std::vector<KernelGraph>> graphs_;
    std::vector<std::vector<tileroll::Outcome>> outcomes_;
};

/// Every element's, in order.
Integers offsetsOf(const std::vector<Touch>& touches);
/// Whether they cover the first `count` elements of each item, once each, and no others.
bool coverOnce(const std::vector<Touch>& touches, const Integers& counts);
int widest(const std::vector<Touch>& touches);
/// How many different values the touches have for a field.
std::size_t workgroupsIn(const std::vector<Touch>& touches);
std::size_t workitemsIn(const std::vector<Touch>& touches);
/// 0, 1, ..., count - 1.
Integers upTo(std::int64_t count);

} // namespace tileroll::test
