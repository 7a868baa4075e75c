// The search for a fast schedule, apart from how one is compiled, checked and timed.
//
// It starts from the faster of the default schedule and the user's, and changes one key at a time, the likeliest gains
// first, so that a short budget still visits every key. It goes round again while anything improves.
//
// Timings are noisy, and the best of many noisy timings flatters. So a candidate is never compared with a remembered
// time: it is raced against the best so far, in turns, and must win clearly and nearly every time. At the end the
// winner races the default once more, and the default is returned unless it loses again.
#pragma once

#include <tileroll/schedule.hpp>
#include <tileroll/unstable/machine.hpp>

#include <functional>
#include <string>
#include <variant>
#include <vector>

namespace tileroll {

/// A schedule that is compiled, planned and known to give the right result.
struct Runnable {
    /// Takes one measurement of the seconds per launch.
    std::function<double()> time;
    std::int64_t workgroups = 1;
};

struct Rejection {
    enum class Kind : std::uint8_t {
        /// The generator refused it, or it is the same kernel as an earlier one. Nothing ran.
        Pruned,
        /// It failed to compile or gave another result: a fault of tileroll.
        Faulty
    };
    Kind kind;
    std::string reason;
};

struct ScheduleTrial {
    Schedule schedule;
    /// Its time per launch, or why it has none.
    std::variant<double, Rejection> outcome;
};

struct SearchResult {
    Schedule best{};
    /// Both from the same race.
    double bestSeconds = 0;
    double defaultSeconds = 0;
    std::vector<ScheduleTrial> trials{};
    /// Other work took much of the time that was measured, which favours schedules with few threads.
    bool machineWasBusy = false;
};

struct SearchHooks {
    std::function<std::variant<Runnable, Rejection>(const Schedule&)> prepare;
    /// Asked before each candidate, with the result so far: false when time is up or the user has had enough.
    std::function<bool(const SearchResult&)> proceed;
};

/// The default schedule is always prepared, first. Throws Error if it is rejected.
SearchResult searchSchedules(const Schedule& given, const Machine& machine, const SearchHooks& hooks);

} // namespace tileroll
