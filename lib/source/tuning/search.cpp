#include "tuning/search.hpp"

#include <tileroll/error.hpp>

#include <algorithm>
#include <array>

namespace tileroll {
namespace {

using Change = std::function<void(Schedule&)>;

template <class Value>
std::vector<Change> choices(Value Schedule::* key, const std::vector<Value>& values) {
    std::vector<Change> changes;
    for (const Value& value : values)
        changes.emplace_back([=](Schedule& schedule) { schedule.*key = value; });
    return changes;
}

/// A list per key, with its likeliest values first. The generator refuses those that do not suit the program.
std::vector<std::vector<Change>> choicesByKey(const Machine& machine, std::int64_t workgroups) {
    using Tiles = std::vector<std::vector<std::int64_t>>;
    const Tiles flat = machine.hasWorkitems ? Tiles{{4096}, {2048}, {8192}, {1024}, {16384}, {32768}, {512}, {}}
                                            : Tiles{{16384}, {4096}, {65536}, {1024}, {8192}, {32768}, {262144}, {}};
    const Tiles shaped = {{64, 64},  {32, 32},  {128, 128}, {32, 128}, {128, 32},
                          {64, 128}, {128, 64}, {16, 256},  {16, 16}};
    std::vector<std::vector<Change>> keys = {
        choices(&Schedule::tile, flat),
        choices(&Schedule::tileOrder, {TileOrder::Blocked, TileOrder::Dynamic, TileOrder::Strided, TileOrder::Default}),
        choices(&Schedule::tile, shaped), choices(&Schedule::vector, {4, 8, 16, 2, 0}),
        choices(&Schedule::workgroups, {workgroups / 2, workgroups * 3 / 4, workgroups / 4, 0})};
    if (machine.hasWorkitems) {
        keys.insert(keys.begin() + 1, choices(&Schedule::workgroupSize, {128, 512, 256, 1024, 64, 0}));
        keys.insert(keys.begin(), choices(&Schedule::persistent, {false, true}));
    }
    return keys;
}

/// The first of every key, then the second of every key, and so on.
std::vector<Change> inTurns(const std::vector<std::vector<Change>>& keys) {
    std::vector<Change> changes;
    for (std::size_t turn = 0; turn < std::ranges::max(keys, {}, &std::vector<Change>::size).size(); ++turn)
        for (const std::vector<Change>& key : keys)
            if (turn < key.size())
                changes.push_back(key[turn]);
    return changes;
}

struct Race {
    double challengerSeconds = 0;
    double holderSeconds = 0;
    bool challengerWon = false;
};

Race race(const Runnable& challenger, const Runnable& holder) {
    constexpr int rounds = 7;
    constexpr double clearWin = 0.98;
    constexpr double hopeless = 2;
    std::array<double, rounds> challenges{};
    std::array<double, rounds> defences{};
    int wins = 0;
    for (int round = 0; round < rounds; ++round) {
        // Whoever goes second finds the clocks and the caches as the first left them, so they swap.
        if (round % 2 == 1)
            defences[round] = holder.time();
        challenges[round] = challenger.time();
        if (round % 2 == 0)
            defences[round] = holder.time();
        wins += challenges[round] < defences[round] ? 1 : 0;
        if (round == 1 && std::min(challenges[0], challenges[1]) > hopeless * std::max(defences[0], defences[1]))
            return {challenges[1], defences[1], false};
    }
    std::ranges::sort(challenges);
    std::ranges::sort(defences);
    const double challenge = challenges[rounds / 2];
    const double defence = defences[rounds / 2];
    return {challenge, defence, wins >= rounds - 1 && challenge < clearWin * defence};
}

class Search {
public:
    explicit Search(const SearchHooks& hooks) : hooks_(hooks) {
        auto prepared = hooks.prepare(Schedule{});
        if (const auto* rejection = std::get_if<Rejection>(&prepared))
            throw Error("cannot tune, since the default schedule does not work: " + rejection->reason);
        best_ = default_ = std::get<Runnable>(std::move(prepared));
        result_.bestSeconds = result_.defaultSeconds = default_.time();
        result_.trials.push_back({Schedule{}, result_.defaultSeconds});
    }

    SearchResult run(const Schedule& given, const Machine& machine) {
        consider(given);
        const std::vector<Change> changes = inTurns(choicesByKey(machine, default_.workgroups));
        for (bool improved = true; improved;) {
            improved = false;
            for (const Change& change : changes) {
                Schedule candidate = result_.best;
                change(candidate);
                improved = consider(candidate) || improved;
            }
        }
        confirm();
        return result_;
    }

private:
    /// Whether it became the best.
    bool consider(const Schedule& schedule) {
        if (stopped_ || std::ranges::count(result_.trials, schedule, &ScheduleTrial::schedule) != 0)
            return false;
        stopped_ = !hooks_.proceed(result_);
        if (stopped_)
            return false;
        auto prepared = hooks_.prepare(schedule);
        if (const auto* rejection = std::get_if<Rejection>(&prepared)) {
            result_.trials.push_back({schedule, *rejection});
            return false;
        }
        const Race outcome = race(std::get<Runnable>(prepared), best_);
        result_.trials.push_back({schedule, outcome.challengerSeconds});
        // The default's first measurement found the caches and the clocks cold.
        if (result_.best == Schedule{})
            result_.trials.front().outcome = result_.bestSeconds = result_.defaultSeconds = outcome.holderSeconds;
        if (outcome.challengerWon) {
            best_ = std::get<Runnable>(std::move(prepared));
            result_.best = schedule;
            result_.bestSeconds *= outcome.challengerSeconds / outcome.holderSeconds;
        }
        return outcome.challengerWon;
    }

    void confirm() {
        if (result_.best == Schedule{})
            return;
        const Race outcome = race(best_, default_);
        if (!outcome.challengerWon)
            result_.best = {};
        result_.bestSeconds = outcome.challengerWon ? outcome.challengerSeconds : outcome.holderSeconds;
        result_.defaultSeconds = outcome.holderSeconds;
    }

    const SearchHooks& hooks_;
    Runnable default_;
    Runnable best_;
    SearchResult result_;
    bool stopped_ = false;
};

} // namespace

SearchResult searchSchedules(const Schedule& given, const Machine& machine, const SearchHooks& hooks) {
    return Search(hooks).run(given, machine);
}

} // namespace tileroll
