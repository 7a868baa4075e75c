#include "runtime/plan.hpp"
#include "runtime/targets.hpp"
#include "support/deep_stack.hpp"

#include <algorithm>
#include <mutex>

namespace tileroll {
namespace {

/// A signature refers to its program, so the two are kept alive together.
std::shared_ptr<const Signature> signatureOf(const Program& program) {
    struct Owner {
        Program program;
        std::optional<Signature> signature{};
    };
    const auto owner = std::make_shared<Owner>(Owner{program});
    onDeepStack([&] { owner->signature.emplace(owner->program.ir()); });
    return {owner, &*owner->signature};
}

} // namespace

struct Kernel::State {
    State(Program source, CompileOptions given)
        : program(std::move(source)), options(std::move(given)), signature(signatureOf(program)),
          backend(backendFor(options.target)) {
        dense = build(Coverage::Dense);
    }

    /// Compiled when first needed: most programs never meet a strided tensor.
    std::shared_ptr<const Executable> completeExecutable() {
        const std::lock_guard lock(mutex);
        if (!complete)
            complete = build(Coverage::Complete);
        return complete;
    }

    std::shared_ptr<const Executable> build(Coverage coverage) {
        const Compiled result = compileProgram(program.ir(), options, *backend, coverage);
        compiled += result.compilations;
        for (const std::string& warning : result.recipe.warnings)
            if (std::find(warnings.begin(), warnings.end(), warning) == warnings.end())
                warnings.push_back(warning);
        std::shared_ptr<const Executable> executable;
        onDeepStack([&] {
            executable =
                std::make_shared<Executable>(signature, backend, result, options.schedule.value_or(program.schedule()));
        });
        return executable;
    }

    const Program program;
    const CompileOptions options;
    const std::shared_ptr<const Signature> signature;
    const std::shared_ptr<const Backend> backend;
    std::shared_ptr<const Executable> dense;

    std::mutex mutex;
    std::shared_ptr<const Executable> complete;
    int compiled = 0;
    std::vector<std::string> warnings;
};

Kernel::Kernel(Program program, CompileOptions options)
    : state_(std::make_shared<State>(std::move(program), std::move(options))) {}

std::map<std::string, std::vector<TensorView>> Kernel::outputsFor(const Arguments& inputs) const {
    return Binding(*state_->signature, inputs, Binding::Inputs, deviceOf(target())).outputs();
}

Plan Kernel::plan(const Arguments& arguments, const PlanOptions& options) const {
    Binding binding(*state_->signature, arguments, Binding::Everything, deviceOf(target()));
    return makePlan(binding.isPlain() ? state_->dense : state_->completeExecutable(), binding, options);
}

const Program& Kernel::program() const {
    return state_->program;
}

const Target& Kernel::target() const {
    return state_->backend->target();
}

int Kernel::compiled() const {
    const std::lock_guard lock(state_->mutex);
    return state_->compiled;
}

std::vector<std::string> Kernel::warnings() const {
    const std::lock_guard lock(state_->mutex);
    return state_->warnings;
}

} // namespace tileroll
