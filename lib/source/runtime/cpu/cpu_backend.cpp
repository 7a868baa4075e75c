#include "runtime/backend.hpp"
#include "runtime/cpu/thread_team.hpp"
#include "runtime/host_compiler.hpp"
#include "runtime/portable/threads.hpp"
#include "support/stack.hpp"

#include <tileroll/error.hpp>
#include <tileroll/unstable/machine.hpp>

#include <fmt/format.h>

#include <atomic>
#include <cfenv>

namespace tileroll {
namespace {

/// Rounding to nearest, with subnormals and without traps, whatever mode the caller left this thread in. At its end the
/// kernel's streaming stores become visible.
class KernelMode {
public:
    KernelMode(const KernelMode&) = delete;
    KernelMode& operator=(const KernelMode&) = delete;
#ifdef __x86_64__
    KernelMode() : saved_(__builtin_ia32_stmxcsr()) { __builtin_ia32_ldmxcsr(0x1f80); }
    ~KernelMode() {
        __builtin_ia32_sfence();
        __builtin_ia32_ldmxcsr(saved_);
    }

private:
    unsigned saved_;
#else
    KernelMode() {
        std::fegetenv(&saved_);
        std::fesetenv(FE_DFL_ENV);
    }
    ~KernelMode() {
        std::atomic_thread_fence(std::memory_order_seq_cst);
        std::fesetenv(&saved_);
    }

private:
    std::fenv_t saved_{};
#endif
};

class CpuEntry : public Entry {
public:
    CpuEntry(HostLibrary library, const std::string& name)
        : library_(std::move(library)), function_(reinterpret_cast<Function>(library_.symbol(name))),
          stackNeeded_(static_cast<std::size_t>(machineFor(Target{}).sharedBytes) + (256 << 10)) {
        availableThreads(); // Opens OpenMP now, while the kernel's ForkGuard is held.
    }

    std::int64_t residentWorkgroups(int) const override { return availableThreads(); }

    // The team keeps its size when there are fewer workgroups, since libgomp ends the threads that a region leaves out.
    void launch(const Dispatch& dispatch) const override {
        const Job job{*this, dispatch};
        if (dispatch.workgroups == 1 || dispatch.work < portable::leastParallelWork)
            runShare(&job, 0, 1);
        else
            onThreadTeam(dispatch.threads, runShare, &job);
        if (job.lackedStack)
            throw EnvironmentError("a thread's stack is too small for the kernel, and no larger one could be made");
    }

private:
    using Function = void (*)(const void* arguments, long long workgroup, long long workgroups);

    struct Job {
        const CpuEntry& entry;
        const Dispatch& dispatch;
        mutable portable::Workgroups workgroups{dispatch.workgroups};
        mutable std::atomic<bool> lackedStack = false;
    };

    static void runShare(const void* context, int thread, int threads) {
        const Job& job = *static_cast<const Job*>(context);
        const auto run = [&] {
            const KernelMode mode;
            job.workgroups.runShare(thread, threads, [&](std::int64_t workgroup) {
                job.entry.function_(job.dispatch.arguments.data(), workgroup, job.dispatch.workgroups);
            });
        };
        if (stackLeft() >= job.entry.stackNeeded_)
            return run();
        try {
            onNewStack(run);
        } catch (const std::exception&) { // None may leave a parallel region.
            job.lackedStack = true;
        }
    }

    HostLibrary library_;
    Function function_;
    std::size_t stackNeeded_;
};

class CpuModule : public Module {
public:
    explicit CpuModule(const Binary& binary) : library_(binary) {}

    std::shared_ptr<Entry> entry(const std::string& name) const override {
        return std::make_shared<CpuEntry>(library_, name);
    }

private:
    HostLibrary library_;
};

class CpuBackend : public HostBackend {
public:
    using HostBackend::HostBackend;

    Binary compile(const std::string& source, const CompileControl& control) const override {
        return compileForHost(source, {}, control);
    }
    std::shared_ptr<Module> load(const Binary& binary) const override { return std::make_shared<CpuModule>(binary); }

    std::vector<std::pair<std::string, std::string>> describe() const override {
        const Machine machine = machineFor(target());
        return {{"compiler", foundOrWhyNot(hostCompilerPath)},
                {"threads", foundOrWhyNot([] { return std::to_string(availableThreads()); })},
                {"vectors", fmt::format("{} registers of {} bytes", machine.registers, machine.vectorBytes)},
                {"usable cache", fmt::format("{} KiB", machine.cacheBytes >> 10)}};
    }
};

} // namespace

std::shared_ptr<Backend> makeCpuBackend(const Target& target) {
    return std::make_shared<CpuBackend>(target);
}

} // namespace tileroll
