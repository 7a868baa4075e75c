// A description as Python calls it: compiled for each device that it meets, with the plans of its recent calls.
//
// Those plans know addresses and hold no tensor. One serves again only for tensors that have the same addresses and
// geometry, whichever objects they are. The GIL guards all of this, and a thread takes what it uses out of the cache.
#pragma once

#include "call.hpp"
#include "whereabouts.hpp"

#include <tileroll/kernel.hpp>

#include <list>

namespace tileroll {
class Backend;
}

namespace tileroll::python {

/// Lets Ctrl-C end the wait for a binary, and logs each one.
std::function<void(const CompileProgress&)> watcherOf(std::string subject);

/// The library and the device of a call.
struct Place {
    nb::object library;
    Device device;

    /// The library's current stream or thread count.
    LaunchOptions launchOptions() const;
    /// Whether the current stream's work is going into a graph.
    bool isCapturing() const;
};

struct Planned {
    std::vector<void*> addresses;
    /// Its tables and temporaries, if they came from the library's allocator.
    nb::object memory{};
    std::size_t bytes = 0;
    std::optional<Plan> plan{};
    bool captured = false;
};

/// A plan that keeps its tensors alive.
class BoundPlan {
public:
    BoundPlan(Program program, std::shared_ptr<const Interface> interface, std::shared_ptr<const Backend> backend,
              const Call& call, Place place, Planned planned);

    /// False, with nothing done, if a tensor has moved or changed its shape since the plan was made.
    bool launch(const nb::dict& scalars);
    /// The inputs and the `out` for a plan to take this one's place.
    nb::tuple arguments() const;
    const Plan& plan() const { return *planned_.plan; }
    const nb::list& results() const { return results_; }

private:
    Program program_;
    std::shared_ptr<const Interface> interface_;
    std::shared_ptr<const Backend> backend_;
    Place place_;
    Planned planned_;
    nb::list results_;
    /// Unlike a call, a plan also overwrites the outputs that it allocated.
    nb::list written_;
    nb::list foreignOnGpu_;
    nb::list capsules_;
    /// Those of every buffer, and how many each has.
    nb::list tensors_;
    std::vector<std::size_t> counts_;
    /// Views of the memory that the read-only inputs had, which keep it alive.
    nb::list aliases_;
    Whereabouts whereabouts_;
    nb::dict scalars_;
    void* stream_;
    bool running_ = false;
};

class Function {
public:
    /// An empty `target` follows the tensors. `schedule` has YAML text by key.
    Function(Program program, const std::string& target, const std::string& architecture, const nb::dict& schedule,
             bool checkIndices);

    nb::list call(const nb::dict& inputs, const nb::dict& out);
    BoundPlan plan(const nb::dict& inputs, const nb::dict& out);

    int compiled() const;
    std::int64_t plansMade() const { return plansMade_; }

private:
    struct Compiled {
        Device device;
        Kernel kernel;
        std::shared_ptr<const Backend> backend;
        std::size_t warningsShown = 0;
    };

    /// What calls of one geometry share.
    struct Entry {
        std::vector<std::int64_t> geometry;
        Compiled* compiled;
        Arguments arguments;
        /// For each output that the caller leaves to us, its buffer and a function that returns new tensors for it.
        std::vector<std::pair<std::size_t, nb::object>> allocators{};
        /// The most recent first.
        std::list<Planned> plans{};
    };

    Place placeOf(const Call& call) const;
    Compiled& compiledFor(Device device);
    Entry makeEntry(Call& call, const Place& place);
    void allocateOutputs(Call& call, Entry& entry) const;
    Planned makePlan(Call& call, Entry& entry, const Place& place, void* stream);
    void trimCache();

    Program program_;
    std::shared_ptr<const Interface> interface_;
    std::optional<Target> target_;
    std::string architecture_;
    Schedule schedule_;
    bool checkIndices_;
    std::list<Compiled> compiled_;
    /// The most recent first.
    std::list<Entry> cache_;
    /// The memory of plans whose launches a GPU graph may replay.
    nb::list captured_;
    std::int64_t plansMade_ = 0;
};

} // namespace tileroll::python
