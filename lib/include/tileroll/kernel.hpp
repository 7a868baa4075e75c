#pragma once

#include <tileroll/arguments.hpp>
#include <tileroll/program.hpp>
#include <tileroll/schedule.hpp>
#include <tileroll/target.hpp>

#include <functional>
#include <memory>

namespace tileroll {

class Transform;

/// A binary that a kernel is waiting for.
struct CompileProgress {
    /// Why it is needed: "its first use", "'x' is bf16".
    std::string reason;
    double seconds = 0;
    /// The last report: the binary is loaded.
    bool done = false;
    /// With `done`: no compiler had to run.
    bool cached = false;
};

struct CompileOptions {
    Target target{};
    /// Replaces the description's schedule.
    std::optional<Schedule> schedule{};
    /// Not yet stable: your own transforms, each run after the built-in one that it names.
    std::vector<std::pair<std::string, std::shared_ptr<Transform>>> transforms{};
    /// Leaves all compiling to the plans. Otherwise the constructor compiles for row-major tensors of their first type.
    bool lazy = false;
    /// Called about 20 times a second on a thread that waits for a binary. Throw from it to give up the compile.
    std::function<void(const CompileProgress&)> watch{};
    /// Checks the graphs after every transform, and throws InternalError for a broken rule. It slows the compile.
    bool verify = false;
    /// Each launch first counts the indices that are outside their axes and waits for that count. If there are any, it
    /// throws Error with their place in the description, and writes nothing. Otherwise they read 0 and write nothing.
    bool checkIndices = false;
};

struct PlanOptions {
    /// The hipStream_t, CUstream or sycl::queue* on which the plan's tables are filled.
    void* stream = nullptr;
    /// Supplies the plan's device memory, aligned to 256 bytes. By default the target's own allocator does.
    std::function<std::shared_ptr<void>(std::size_t bytes)> allocate{};
};

struct LaunchOptions {
    /// A hipStream_t, a CUstream, or the address of an in-order sycl::queue.
    void* stream = nullptr;
    /// On `cpu`, the most threads to use; 0 is OpenMP's count.
    int threads = 0;
};

/// A kernel bound to tensors, which must outlive it. Its launches must not overlap.
class Plan {
public:
    /// Changes a scalar that is neither a list nor a size, for the launches that follow.
    void set(std::string_view name, Scalar value);
    /// Allocates nothing, copies nothing from the host and does not wait for a GPU, unless it checks the indices.
    void launch(const LaunchOptions& options = {});

    /// Kernel launches per call of `launch`, their tiles in all, and the most workgroups in one.
    int launches() const;
    std::int64_t tiles() const;
    std::int64_t workgroups() const;

    // Internal.
    struct State;
    explicit Plan(std::shared_ptr<State> state) : state_(std::move(state)) {}

private:
    std::shared_ptr<State> state_;
};

/// A program compiled for every size and every number of items. Threads can share one.
class Kernel {
public:
    explicit Kernel(Program program, CompileOptions options = {});

    /// The outputs that need storage, given the inputs: each view lacks only its `data`.
    std::map<std::string, std::vector<TensorView>> outputsFor(const Arguments& inputs) const;
    /// Checks the arguments, and throws Error before anything is written.
    Plan plan(const Arguments& arguments, const PlanOptions& options = {}) const;

    const Program& program() const;
    const Target& target() const;
    /// Binaries that this object had to compile: 0 from a warm cache.
    int compiled() const;
    /// What the generator had to say about those binaries, such as registers that spill.
    std::vector<std::string> warnings() const;

    // Internal.
    struct State;

private:
    std::shared_ptr<State> state_;
};

} // namespace tileroll
