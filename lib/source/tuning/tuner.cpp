#include "tuning/tuner.hpp"

#include "lowering/recipe.hpp"
#include "reference/reference.hpp"
#include "tuning/agreement.hpp"
#include "tuning/stopwatch.hpp"
#include "workload/workload.hpp"

#include <tileroll/error.hpp>

#include <algorithm>
#include <chrono>
#include <set>

namespace tileroll {
namespace {

double steadySeconds() {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

/// Of the outputs' bytes, which a Workload keeps dense.
std::size_t digestOf(const ir::Program& program, const Arguments& results) {
    std::size_t digest = 0;
    for (const ir::Output& output : program.outputs)
        for (const TensorView& tensor : results.tensors.at(program.buffers[output.buffer].name)) {
            const std::string_view bytes(static_cast<const char*>(tensor.data), byteCount(tensor));
            digest = digest * 31 + std::hash<std::string_view>()(bytes);
        }
    return digest;
}

bool outputsAgree(const ir::Program& program, const Arguments& results, const Arguments& trusted) {
    return std::ranges::all_of(program.outputs, [&](const ir::Output& output) {
        const std::string& name = program.buffers[output.buffer].name;
        return std::ranges::equal(results.tensors.at(name), trusted.tensors.at(name), agreeButForRounding);
    });
}

/// Turns schedules into checked plans, all on the same tensors.
class Bench {
public:
    Bench(const Program& program, const CompileOptions& compile, const HostArguments& inputs,
          const TuningOptions& options)
        : program_(program), compile_(compile), inputs_(inputs), options_(options) {}

    std::variant<Runnable, Rejection> prepare(const Schedule& schedule) {
        if (schedule == Schedule{}) // If the default fails, the user needs the error as it is.
            return build(schedule);
        try {
            return build(schedule);
        } catch (const EnvironmentError& error) {
            return Rejection{Rejection::Kind::Faulty, error.what()};
        } catch (const InternalError& error) {
            return Rejection{Rejection::Kind::Faulty, error.what()};
        } catch (const Error& error) {
            return Rejection{Rejection::Kind::Pruned, error.what()};
        }
    }

    bool wasBusy() const { return stopwatch_ && stopwatch_->wasBusy(); }

private:
    std::variant<Runnable, Rejection> build(const Schedule& schedule) {
        compile_.schedule = schedule;
        // Generating refuses what is over the estimate of registers or shared memory, before any compiler starts.
        const std::string source = generate(program_.ir(), compile_, Coverage::Dense).source;
        if (!seen_.emplace(std::hash<std::string>()(source), schedule.workgroups).second)
            return Rejection{Rejection::Kind::Pruned, "the same kernel as an earlier schedule"};

        const Kernel kernel(program_, compile_);
        if (const std::vector<std::string> faults = faultsOf(kernel); !faults.empty())
            return Rejection{Rejection::Kind::Faulty, "a wrong result: " + faults.front()};
        if (!timed_) {
            timed_.emplace(kernel, snapshotOf(program_.ir(), inputs_));
            stopwatch_.emplace(timed_->backend());
        }
        Plan plan = kernel.plan(timed_->arguments());
        if (options_.timer)
            return Runnable{[timer = options_.timer, schedule] { return timer(schedule); }, plan.workgroups()};
        return Runnable{stopwatch_->timerFor([plan]() mutable { plan.launch(); }), plan.workgroups()};
    }

    /// Most schedules give the default's very bits, or nearly. The slow reference judges the others.
    std::vector<std::string> faultsOf(const Kernel& kernel) {
        Workload fresh(kernel, snapshotOf(program_.ir(), inputs_));
        Plan plan = kernel.plan(fresh.arguments());
        plan.launch();
        const HostArguments& results = fresh.fetch();
        const std::size_t digest = digestOf(program_.ir(), results);
        if (!defaultResults_)
            defaultResults_ = results;
        else if (!rightDigests_.contains(digest) && !outputsAgree(program_.ir(), results, *defaultResults_))
            if (const auto verdict = reference::check(program_.ir(), inputs_, results); !verdict.passed())
                return verdict.judgedNone() ? std::vector<std::string>{"none of its results could be checked"}
                                            : verdict.faults;
        rightDigests_.insert(digest);
        return {};
    }

    const Program& program_;
    CompileOptions compile_;
    const HostArguments& inputs_;
    const TuningOptions& options_;
    std::optional<Workload> timed_;
    std::optional<HostArguments> defaultResults_;
    std::optional<Stopwatch> stopwatch_;
    std::set<std::pair<std::size_t, std::int64_t>> seen_;
    std::set<std::size_t> rightDigests_;
};

} // namespace

SearchResult tune(const Program& program, const CompileOptions& compile, const HostArguments& inputs,
                  const TuningOptions& options) {
    const std::function<double()> clock = options.clock ? options.clock : steadySeconds;
    const double start = clock();
    CompileOptions settled = compile;
    settled.target = backendFor(compile.target)->target();
    Bench bench(program, settled, inputs, options);
    const Schedule given = compile.schedule.value_or(program.schedule());
    const auto proceed = [&](const SearchResult& soFar) {
        const double elapsed = clock() - start;
        const double spent = elapsed < options.budget ? elapsed / options.budget : 1;
        // The result replaces the user's schedule, so however short the budget, that must have had its turn.
        const bool owesTurn = std::ranges::count(soFar.trials, given, &ScheduleTrial::schedule) == 0;
        return (spent < 1 || owesTurn) && (!options.progress || options.progress(soFar, spent));
    };
    SearchResult result = searchSchedules(given, machineFor(settled.target),
                                          {[&](const Schedule& schedule) { return bench.prepare(schedule); }, proceed});
    result.machineWasBusy = bench.wasBusy();
    return result;
}

} // namespace tileroll
