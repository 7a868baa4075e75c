#include "explain/dry_run.hpp"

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
    const auto executable = std::make_shared<Executable>(
        signature, backend, compileProgram(program, options, *backend, coverage), schedule);
    DryRun run{.workgroups = std::vector<std::int64_t>(executable->launches.size()),
               .mostWorkgroups = executable->limit()};
    for (std::size_t i = 0; i < run.workgroups.size(); ++i) {
        std::shared_ptr<Entry>& entry = executable->launches[i].entry;
        entry = std::make_shared<StandIn>(
            entry, [&run, i](const Dispatch& dispatch) { run.workgroups[i] += dispatch.workgroups; });
    }
    Plan plan = makePlan(executable, binding, {});
    plan.launch();
    run.tiles = plan.tiles();
    return run;
}

} // namespace tileroll
