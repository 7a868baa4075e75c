#include "explain/dry_run.hpp"

#include <tileroll/unstable/kernel_graph.hpp>

#include <cstring>

namespace tileroll {
namespace {

/// Answers for a kernel as the kernel would, and hands its launches to a function.
class StandIn : public Entry {
public:
    StandIn(std::shared_ptr<Entry> kernel, std::function<void(const Dispatch&)> take)
        : kernel_(std::move(kernel)), take_(std::move(take)) {}

    std::int64_t residentWorkgroups(int workgroupSize) const override {
        return kernel_->residentWorkgroups(workgroupSize);
    }
    void launch(const Dispatch& dispatch) const override { take_(dispatch); }

private:
    std::shared_ptr<Entry> kernel_;
    std::function<void(const Dispatch&)> take_;
};

} // namespace

DryRun dryRun(const std::shared_ptr<const Signature>& signature, Binding& binding, const CompileOptions& options,
              Coverage coverage) {
    const ir::Program& program = signature->program;
    const Schedule schedule = options.schedule.value_or(program.schedule);
    const std::shared_ptr<const Backend> backend = backendFor(options.target);
    Compiled compiled = compileProgram(program, options, *backend, coverage);
    auto executable = std::make_shared<Executable>(signature, backend, compiled, schedule);
    // The plan tells only a kernel its limit, so the stand-ins take that as their first argument.
    const bool takesLimit = executable->countsWorkgroups;
    if (takesLimit) {
        for (LaunchRecipe& launch : compiled.recipe.launches)
            launch.parameters.insert(launch.parameters.begin(), {"limit", workgroupLimit()});
        executable = std::make_shared<Executable>(signature, backend, compiled, schedule);
    }

    DryRun run{std::vector<std::int64_t>(executable->launches.size())};
    for (std::size_t i = 0; i < run.workgroups.size(); ++i) {
        std::shared_ptr<Entry>& entry = executable->launches[i].entry;
        entry = std::make_shared<StandIn>(entry, [&run, i, takesLimit](const Dispatch& dispatch) {
            run.workgroups[i] += dispatch.workgroups;
            if (takesLimit)
                std::memcpy(&run.mostWorkgroups, dispatch.arguments.data(), sizeof run.mostWorkgroups);
        });
    }
    Plan plan = makePlan(executable, binding, {});
    plan.launch();
    run.tiles = plan.tiles();
    return run;
}

} // namespace tileroll
