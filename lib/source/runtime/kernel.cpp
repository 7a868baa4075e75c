#include "runtime/compile_thread.hpp"
#include "runtime/fork_guard.hpp"
#include "runtime/index_check.hpp"
#include "runtime/needs.hpp"
#include "runtime/plan.hpp"
#include "support/stack.hpp"
#include "support/target_kinds.hpp"

#include <algorithm>
#include <list>
#include <mutex>
#include <thread>
#include <unistd.h>

namespace tileroll {
namespace {

/// A signature refers to its program, so the two are kept alive together.
std::shared_ptr<const Signature> signatureOf(const Program& program) {
    struct Owner {
        Program program;
        std::optional<Signature> signature{};
    };
    const auto owner = std::make_shared<Owner>(Owner{program});
    const ForkGuard guard;
    withStackRoom([&] { owner->signature.emplace(owner->program.ir()); });
    return {owner, &*owner->signature};
}

/// One wait for a binary, as `CompileOptions::watch` hears of it.
class Watch {
public:
    Watch(const CompileOptions& options, std::string reason) : watch_(options.watch), progress_{std::move(reason)} {}

    /// Empty if nobody watches.
    std::function<void()> poll() {
        return watch_ ? [this] { report(); } : std::function<void()>();
    }

    void finish(int compilations) {
        progress_.done = true;
        progress_.cached = compilations == 0;
        report();
    }

    void report() {
        progress_.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
        if (watch_)
            watch_(progress_);
    }

    const std::string& reason() const { return progress_.reason; }

private:
    const std::function<void(const CompileProgress&)>& watch_;
    CompileProgress progress_;
    std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

} // namespace

struct Kernel::State {
    State(Program source, CompileOptions given)
        : program(std::move(source)), options(std::move(given)),
          schedule(options.schedule.value_or(program.schedule())), signature(signatureOf(program)),
          backend(backendFor(options.target)), needs(program, backend->target(), schedule) {}

    /// Held only briefly: never while compiling, and never across a fork.
    struct Lock {
        explicit Lock(State& state) : held(state.mutex) {}
        ForkGuard guard;
        std::lock_guard<std::mutex> held;
    };

    struct Variant {
        Coverage coverage;
        /// The process that is compiling it. In a forked child, it never will be done.
        pid_t builder;
        std::shared_ptr<const Executable> executable{};
    };

    Watch watchFor(Binding* binding, const Coverage& coverage = {}) const {
        const std::string reason = binding ? describeNeeds(program.ir(), *binding, coverage) : "";
        return {options, reason.empty() ? "its first use" : reason};
    }

    std::string subject(const Watch& watch) const {
        return describeCompile(program.ir(), backend->target()) + ": " + watch.reason();
    }

    /// Where the tensors must be.
    Device deviceFor(const Arguments& arguments) const {
        for (const auto& [name, views] : arguments.tensors)
            if (!views.empty() && views[0].device.kind == Device::Kind::Host && backend->reachesHostMemory())
                return {};
        return deviceOf(backend->target());
    }

    Coverage coverageFor(Binding& binding) {
        return needs.of(binding, [&](const std::function<void()>& work) {
            Watch watch = watchFor(&binding);
            runOnCompileThread(subject(watch), [work](const std::stop_token&) { work(); }, watch.poll());
        });
    }

    /// Threads compile different variants side by side, and wait for one another's when they need the same.
    std::shared_ptr<const Executable> executableFor(const Coverage& coverage, Binding* binding) {
        std::optional<Watch> watch;
        std::optional<std::list<Variant>::iterator> mine;
        while (!mine) {
            {
                const Lock lock(*this);
                bool isComing = false;
                for (const Variant& variant : variants) {
                    if (!covers(variant.coverage, coverage))
                        continue;
                    if (variant.executable)
                        return variant.executable;
                    isComing |= variant.builder == getpid();
                }
                if (!watch)
                    watch.emplace(watchFor(binding, coverage));
                if (!isComing)
                    mine = variants.insert(variants.end(), {coverage, getpid()});
            }
            if (!mine) {
                std::this_thread::sleep_for(pollInterval);
                watch->report();
            }
        }
        return build(*mine, *watch);
    }

    std::shared_ptr<const Executable> build(std::list<Variant>::iterator variant, Watch& watch) {
        const auto result = std::make_shared<Compiled>();
        std::shared_ptr<const Executable> executable;
        try {
            CompileOptions unwatched = options;
            unwatched.watch = {};
            const auto work = [result, unwatched, own = program, ownBackend = backend,
                               coverage = variant->coverage](const std::stop_token& stop) {
                *result = compileOnThisThread(own.ir(), unwatched, *ownBackend, coverage, stop);
            };
            runOnCompileThread(subject(watch), work, watch.poll());
            const ForkGuard guard;
            withStackRoom([&] { executable = std::make_shared<Executable>(signature, backend, *result, schedule); });
        } catch (...) {
            const Lock lock(*this);
            variants.erase(variant);
            throw;
        }
        {
            const Lock lock(*this);
            variant->executable = executable;
            compiled += result->compilations;
            for (const std::string& warning : result->recipe.warnings)
                if (std::ranges::count(warnings, warning) == 0)
                    warnings.push_back(warning);
        }
        watch.finish(result->compilations);
        return executable;
    }

    const Program program;
    const CompileOptions options;
    const Schedule schedule;
    const std::shared_ptr<const Signature> signature;
    const std::shared_ptr<const Backend> backend;
    Needs needs;
    /// With `checkIndices`, if the program has any.
    std::shared_ptr<const ir::IndexCounts> indexCounts;
    std::optional<Kernel> indexCounter;

    std::mutex mutex;
    std::list<Variant> variants;
    int compiled = 0;
    std::vector<std::string> warnings;
};

Kernel::Kernel(Program program, CompileOptions options)
    : state_(std::make_shared<State>(std::move(program), std::move(options))) {
    const CompileOptions& own = state_->options;
    if (!own.lazy)
        state_->executableFor(Coverage::Dense, nullptr);
    if (!own.checkIndices)
        return;
    withStackRoom(
        [&] { state_->indexCounts = std::make_shared<ir::IndexCounts>(ir::indexCountsOf(state_->program.ir())); });
    if (!state_->indexCounts->places.empty())
        state_->indexCounter.emplace(Program({state_->indexCounts, &state_->indexCounts->program}),
                                     CompileOptions{.target = own.target, .lazy = own.lazy, .watch = own.watch});
}

std::map<std::string, std::vector<TensorView>> Kernel::outputsFor(const Arguments& inputs) const {
    return Binding(*state_->signature, inputs, Binding::Inputs, state_->deviceFor(inputs)).outputs();
}

Plan Kernel::plan(const Arguments& arguments, const PlanOptions& options) const {
    Binding binding(*state_->signature, arguments, Binding::Everything, state_->deviceFor(arguments));
    const auto indexCheck = state_->indexCounter
                                ? std::make_shared<IndexCheck>(state_->indexCounts, *state_->indexCounter, arguments,
                                                               binding.device(), options)
                                : nullptr;
    return makePlan(state_->executableFor(state_->coverageFor(binding), &binding), binding, options, indexCheck);
}

const Program& Kernel::program() const {
    return state_->program;
}

const Target& Kernel::target() const {
    return state_->backend->target();
}

int Kernel::compiled() const {
    const State::Lock lock(*state_);
    return state_->compiled;
}

std::vector<std::string> Kernel::warnings() const {
    const State::Lock lock(*state_);
    return state_->warnings;
}

} // namespace tileroll
