// The search, with times that a formula gives.
#include "tuning/search.hpp"

#include <tileroll/error.hpp>

#include <catch2/catch.hpp>

#include <algorithm>
#include <random>

using namespace tileroll;
using Tile = std::vector<std::int64_t>;

namespace {

struct Model {
    SearchResult search(const Schedule& given = {}, const char* target = "emulate") const {
        const auto prepare = [&](const Schedule& schedule) -> std::variant<Runnable, Rejection> {
            if (rejects(schedule))
                return Rejection{Rejection::Kind::Faulty, "another result"};
            return Runnable{[this, schedule] { return seconds(schedule); }, 100};
        };
        return searchSchedules(given, machineFor(Target::named(target)),
                               {prepare, [&](const SearchResult& soFar) { return soFar.trials.size() < mostTrials; }});
    }

    std::function<double(const Schedule&)> seconds;
    std::function<bool(const Schedule&)> rejects = [](const Schedule&) { return false; };
    std::size_t mostTrials = 1000;
};

double fasterIf(bool condition) {
    return condition ? 0.5 : 1;
}

} // namespace

TEST_CASE("the search finds the best value of each key, also one that pays only after another") {
    const Model model{[](const Schedule& s) {
        return fasterIf(s.tile == Tile{32, 128}) * fasterIf(s.vector == 2) * fasterIf(s.workgroups == 25) *
               fasterIf(s.workgroupSize == 64) * fasterIf(s.workgroupSize == 64 && s.tileOrder == TileOrder::Blocked);
    }};
    const SearchResult result = model.search();
    CHECK(result.best ==
          Schedule{
              .workgroups = 25, .workgroupSize = 64, .tileOrder = TileOrder::Blocked, .tile = {32, 128}, .vector = 2});
    CHECK(result.bestSeconds == result.defaultSeconds / 32);
    for (const ScheduleTrial& trial : result.trials)
        CHECK(std::ranges::count(result.trials, trial.schedule, &ScheduleTrial::schedule) == 1);
    CHECK(model.search({}, "cpu").best.workgroupSize == 0);
}

TEST_CASE("the search recovers from a bad schedule, and builds on a good one") {
    const Model model{[](const Schedule& s) {
        return fasterIf(s.skip.empty()) * fasterIf(s.workgroups != 1) * fasterIf(s.streamK) * fasterIf(s.vector == 8);
    }};
    CHECK(model.search({.workgroups = 1, .skip = {"Vectorize"}}).best == Schedule{.vector = 8});
    CHECK(model.search({.streamK = true}).best == Schedule{.streamK = true, .vector = 8});
}

TEST_CASE("noise does not make a slower schedule win") {
    std::mt19937 random(GENERATE(range(0U, 20U)));
    const Model model{[&](const Schedule& s) {
        return (s == Schedule{} ? 1 : 1.1) * std::uniform_real_distribution(0.8, 1.2)(random);
    }};
    CHECK(model.search().best == Schedule{});
}

TEST_CASE("a schedule that was lucky in its first race loses the last") {
    int measurements = 0;
    const Model model{[&](const Schedule& s) { return s == Schedule{} ? 1 : ++measurements <= 7 ? 0.5 : 1.5; }};
    const SearchResult result = model.search();
    CHECK(std::get<double>(result.trials.at(1).outcome) == 0.5);
    CHECK(result.best == Schedule{});
    CHECK(result.bestSeconds == result.defaultSeconds);
}

TEST_CASE("the default's time is not that of its first, cold measurement") {
    int measurements = 0;
    const SearchResult result = Model{[&](const Schedule&) { return ++measurements == 1 ? 5 : 1; }}.search();
    CHECK(result.defaultSeconds == 1);
    CHECK(result.bestSeconds == 1);
}

TEST_CASE("a rejected schedule is recorded and never chosen, however fast") {
    Model model{[](const Schedule& s) { return fasterIf(s.vector == 8); },
                [](const Schedule& s) { return s.vector == 8; }};
    const SearchResult result = model.search();
    CHECK(result.best == Schedule{});
    const auto trial = std::ranges::find(result.trials, Schedule{.vector = 8}, &ScheduleTrial::schedule);
    REQUIRE(trial != result.trials.end());
    CHECK(std::get<Rejection>(trial->outcome).reason == "another result");

    model.rejects = [](const Schedule&) { return true; };
    CHECK_THROWS_AS(model.search(), Error);
}

TEST_CASE("a search that is stopped keeps the best so far") {
    Model model{[](const Schedule& s) { return fasterIf(!s.persistent) * fasterIf(s.vector == 2); }};
    model.mostTrials = 3;
    CHECK(model.search().best == Schedule{.persistent = false});
    CHECK(model.search().trials.size() == 3);
    model.mostTrials = 0;
    CHECK(model.search().best == Schedule{});
}
