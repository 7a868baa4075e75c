#include "runtime/emulate/emulator.hpp"

#include "runtime/emulate/checked_memory.hpp"
#include "runtime/emulate/fiber.hpp"
#include "support/check.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cfenv>
#include <cstring>
#include <deque>
#include <utility>

namespace tileroll {
namespace {

/// Where a work-item has stopped.
struct Stop {
    enum class Kind : std::uint8_t { End, Barrier, Exchange };
    Kind kind = Kind::End;
    int line = 0;
    bool operator==(const Stop&) const = default;
};

std::string describe(const Stop& stop) {
    if (stop.kind == Stop::Kind::End)
        return "has ended";
    return fmt::format("waits at the {} on line {}",
                       stop.kind == Stop::Kind::Barrier ? "barrier" : "shuffle or matrix instruction", stop.line);
}

/// What one `uniform` has been given so far.
struct History {
    std::int64_t calls = 0;
    std::uint64_t digest = 0;
};

using CopiedBytes = std::array<std::byte, 16>;

class Launch {
public:
    Launch(const EmulatedKernel& kernel, const Machine& machine, const Dispatch& dispatch);
    Launch(const Launch&) = delete;
    Launch& operator=(const Launch&) = delete;
    ~Launch();

    void run();

    // For the work-item that is running.
    static inline thread_local Launch* current = nullptr;
    std::int64_t workgroup() const { return workgroup_; }
    std::int64_t workgroups() const { return dispatch_.workgroups; }
    int workitem() const { return workitem_; }
    void* shared(const void* site, std::size_t bytes) { return memory_.shared(site, bytes); }
    void touch(const void* address, int bytes, int alignment, const void* stored);
    void waitAt(Stop stop);
    const void* exchange(const void* mine, int bytes, int line);
    void uniform(std::int64_t value, int line);
    void copyLater(void* to, const void* from);
    void awaitCopies();

private:
    void runWorkgroup(bool backwards);
    void runWave(int first, bool backwards);
    void requireSameStop(int one, int other);
    void requireUniformValues();

    const EmulatedKernel& kernel_;
    const Dispatch& dispatch_;
    const int waveSize_;
    CheckedMemory memory_;
    std::deque<Fiber> fibers_;
    std::vector<Stop> stops_;
    /// One lane may be writing its next contribution while another has yet to read the last.
    std::vector<std::byte> contributed_;
    std::vector<std::byte> published_;
    /// By line, then by work-item.
    std::map<int, std::vector<History>> uniforms_;
    /// By work-item.
    std::map<int, std::vector<std::pair<void*, CopiedBytes>>> copies_;
    std::int64_t workgroup_ = 0;
    int workitem_ = 0;
    std::fenv_t callersMode_{};
};

Launch::Launch(const EmulatedKernel& kernel, const Machine& machine, const Dispatch& dispatch)
    : kernel_(kernel), dispatch_(dispatch), waveSize_(machine.waveSize),
      memory_(dispatch.ranges, machine.mostSharedBytes()), stops_(dispatch.workgroupSize),
      contributed_(std::size_t{Emulator::exchange_bytes} * waveSize_), published_(contributed_.size()) {
    current = this;
    std::fegetenv(&callersMode_);
    std::fesetenv(FE_DFL_ENV);
}

Launch::~Launch() {
    fibers_.clear();
    std::fesetenv(&callersMode_);
    current = nullptr;
}

void Launch::run() {
    for (int i = 0; i < dispatch_.workgroupSize; ++i)
        fibers_.emplace_back([this] {
            kernel_.run(dispatch_.arguments.data());
            stops_[workitem_] = {};
        });
    try {
        for (std::int64_t turn = 0; turn < dispatch_.workgroups; ++turn) {
            workgroup_ = turn % 2 == 0 ? dispatch_.workgroups - 1 - turn / 2 : turn / 2;
            runWorkgroup(turn % 2 == 0);
        }
    } catch (const Violation& violation) {
        throw InternalError(fmt::format("internal error: in kernel {}, workgroup {}, work-item {} {}", kernel_.name,
                                        workgroup_, workitem_, violation.what()));
    }
}

void Launch::runWorkgroup(bool backwards) {
    memory_.beginWorkgroup();
    const int waves = (dispatch_.workgroupSize + waveSize_ - 1) / waveSize_;
    do {
        for (int i = 0; i < waves; ++i)
            runWave((backwards ? waves - 1 - i : i) * waveSize_, backwards);
        for (int wave = 1; wave < waves; ++wave)
            requireSameStop(wave * waveSize_, 0);
        memory_.passBarrier();
        backwards = !backwards;
    } while (stops_[0].kind == Stop::Kind::Barrier);
    requireUniformValues();
}

void Launch::runWave(int first, bool backwards) {
    const int lanes = std::min(waveSize_, dispatch_.workgroupSize - first);
    do {
        // Lanes beyond the workgroup's end contribute nothing.
        std::fill(contributed_.begin() + std::ptrdiff_t{lanes} * Emulator::exchange_bytes, contributed_.end(), poison);
        for (int i = 0; i < lanes; ++i) {
            workitem_ = first + (backwards ? lanes - 1 - i : i);
            fibers_[workitem_].resume();
        }
        for (int lane = 1; lane < lanes; ++lane)
            requireSameStop(first + lane, first);
        contributed_.swap(published_);
    } while (stops_[first].kind == Stop::Kind::Exchange);
}

void Launch::requireSameStop(int one, int other) {
    if (stops_[one] == stops_[other])
        return;
    workitem_ = one;
    throw Violation(fmt::format("{}, but work-item {} {}", describe(stops_[one]), other, describe(stops_[other])));
}

// Lanes do not wait for each other there, so only those that came equally often can be compared.
void Launch::requireUniformValues() {
    for (const auto& [line, histories] : uniforms_) {
        for (workitem_ = 1; workitem_ < dispatch_.workgroupSize; ++workitem_) {
            const History& mine = histories[workitem_];
            const History& neighbours = histories[workitem_ - 1];
            if (workitem_ % waveSize_ != 0 && mine.calls == neighbours.calls && mine.digest != neighbours.digest)
                throw Violation(fmt::format("differs from the one before in what line {} calls uniform", line));
        }
    }
    uniforms_.clear();
}

void Launch::touch(const void* address, int bytes, int alignment, const void* stored) {
    const MemoryAccess access{static_cast<const std::byte*>(address), bytes, alignment, workitem_,
                              static_cast<const std::byte*>(stored)};
    const bool readsArguments =
        stored == nullptr && contains({dispatch_.arguments.data(), dispatch_.arguments.size()}, access);
    if (!readsArguments && !contains(fibers_[workitem_].stack(), access))
        memory_.check(access);
}

void Launch::copyLater(void* to, const void* from) {
    CopiedBytes bytes{}, rubbish{};
    if (from != nullptr) {
        touch(from, bytes.size(), bytes.size(), nullptr);
        std::memcpy(bytes.data(), from, bytes.size());
    }
    rubbish.fill(poison);
    touch(to, bytes.size(), bytes.size(), rubbish.data());
    std::memcpy(to, rubbish.data(), bytes.size());
    copies_[workitem_].emplace_back(to, bytes);
}

void Launch::awaitCopies() {
    for (const auto& [to, bytes] : std::exchange(copies_[workitem_], {})) {
        touch(to, bytes.size(), bytes.size(), bytes.data());
        std::memcpy(to, bytes.data(), bytes.size());
    }
}

void Launch::waitAt(Stop stop) {
    stops_[workitem_] = stop;
    fibers_[workitem_].suspend();
}

const void* Launch::exchange(const void* mine, int bytes, int line) {
    std::memcpy(contributed_.data() + std::ptrdiff_t{workitem_ % waveSize_} * Emulator::exchange_bytes, mine, bytes);
    waitAt({Stop::Kind::Exchange, line});
    return published_.data();
}

void Launch::uniform(std::int64_t value, int line) {
    History& history = uniforms_.try_emplace(line, dispatch_.workgroupSize).first->second[workitem_];
    ++history.calls;
    history.digest = (history.digest + static_cast<std::uint64_t>(value)) * 0x9e3779b97f4a7c15;
}

} // namespace

const Emulator& emulatorCalls() {
    static const Emulator calls{
        .workgroup = []() -> long long { return Launch::current->workgroup(); },
        .workgroups = []() -> long long { return Launch::current->workgroups(); },
        .workitem = [] { return Launch::current->workitem(); },
        .shared = [](const void* site, unsigned long bytes) { return Launch::current->shared(site, bytes); },
        .read =
            [](void* to, const void* from, int bytes, int alignment) {
                Launch::current->touch(from, bytes, alignment, nullptr);
                std::memcpy(to, from, bytes);
            },
        .write =
            [](void* to, const void* from, int bytes, int alignment) {
                Launch::current->touch(to, bytes, alignment, from);
                std::memcpy(to, from, bytes);
            },
        .barrier = [](int line) { Launch::current->waitAt({Stop::Kind::Barrier, line}); },
        .exchange = [](const void* mine, int bytes, int line) { return Launch::current->exchange(mine, bytes, line); },
        .uniform = [](long long value, int line) { Launch::current->uniform(value, line); },
        .copy_later = [](void* to, const void* from) { Launch::current->copyLater(to, from); },
        .await_copies = [] { Launch::current->awaitCopies(); },
    };
    return calls;
}

void emulate(const EmulatedKernel& kernel, const Machine& machine, const Dispatch& dispatch) {
    check(dispatch.workgroupSize >= 1 && dispatch.workgroupSize <= 1024, "a workgroup has 1 to 1,024 work-items");
    check(dispatch.workgroups >= 1 && dispatch.workgroups <= 0xffffffff / dispatch.workgroupSize,
          "a grid has at least one workgroup and fewer than 2^32 work-items");
    check(dispatch.arguments.size() <= 4096, "a kernel's arguments fit in 4 KB");
    Launch(kernel, machine, dispatch).run();
}

} // namespace tileroll
