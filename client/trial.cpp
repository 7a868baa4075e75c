#include "trial.hpp"

#include "reference/reference.hpp"

#include <fmt/format.h>

namespace tileroll::client {
namespace {

CompileOptions optionsFor(const Job& job, const Target& target, bool isChecked) {
    CompileOptions options = job.compileOptions(target);
    options.lazy = true;
    options.verify = isChecked;
    return options;
}

} // namespace

Trial::Trial(const Job& job, const Target& target, bool keepInputs)
    : data(job.data()), kernel(job.program(), optionsFor(job, target, keepInputs)),
      before(keepInputs ? snapshotOf(job.ir(), data.inputs) : HostArguments()), workload(kernel, data.inputs),
      plan(kernel.plan(workload.arguments())) {
    Report::warn(kernel.warnings());
    plan.launch();
    workload.backend().synchronize();
}

void Trial::summarise(Report& report) const {
    const Target& target = workload.backend().target();
    report.print(fmt::format("{} on {}: {}, {}, {}\n", kernel.program().name(), describe(target),
                             counted(plan.launches(), "launch"), counted(plan.tiles(), "tile"),
                             counted(plan.workgroups(), "workgroup")));
    report.json.add("name", kernel.program().name())
        .add("target", nameOf(target.kind))
        .add("arch", target.architecture)
        .add("launches", plan.launches())
        .add("tiles", plan.tiles())
        .add("workgroups", plan.workgroups())
        .add("compiled", kernel.compiled());
}

void Trial::check(Report& report) {
    const reference::Verdict verdict = reference::check(kernel.program().ir(), before, workload.fetch());
    const reference::IndicesOutside outside = reference::countIndicesOutside(kernel.program().ir(), before);
    for (const std::string& message : outside.messages)
        report.print(fmt::format("  {}, where a read gives 0 and a write does nothing\n", message));
    Json json =
        Json().add("passed", verdict.passed()).add("elements", verdict.elements).add("unjudged", verdict.unjudged);
    if (outside.count > 0)
        json.add("indices_out_of_range", outside.count);
    report.json.add("check", json.add("faults", verdict.faults));
    for (const std::string& fault : verdict.faults)
        fmt::print(stderr, "check failed on {}: {}\n", describe(workload.backend().target()), fault);
    if (verdict.judgedNone())
        fmt::print(stderr,
                   "check failed on {}: nothing could be compared, since a permitted rounding error could make each "
                   "result anything; try other inputs\n",
                   describe(workload.backend().target()));
    if (!verdict.passed()) {
        report.status = Status::CheckFailed;
        return;
    }
    report.print(verdict.elements == 0 ? "  check: the outputs are empty, as the reference has them\n"
                                       : fmt::format("  check passed: {} as the reference has them\n",
                                                     counted(verdict.elements - verdict.unjudged, "element")));
    if (verdict.unjudged > 0)
        Report::warn({fmt::format("{} could not be checked: a permitted rounding error could make them anything",
                                  counted(verdict.unjudged, "element"))});
}

} // namespace tileroll::client
