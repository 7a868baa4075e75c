// The tuner on real kernels, with a clock that ticks once per reading and times that a formula gives.
#include "tuning/tuner.hpp"

#include "description/description.hpp"
#include "workload/sample.hpp"

#include <tileroll/unstable/transform.hpp>

#include <catch2/catch.hpp>

#include <cstring>

using namespace tileroll;

namespace {

/// Stands for a fault of the generator that only some schedules show.
struct BreakBlockedOrder : Transform {
    std::string name() const override { return "break_blocked_order"; }
    Outcome stage(const KernelGraph& graph) override { return {graph.schedule.tileOrder == TileOrder::Blocked}; }
    void commit(KernelGraph& graph) override {
        for (const OperationId store : graph.control.all<op::Store>())
            graph.control.replace(store, {});
    }
};

struct Tuning {
    SearchResult run(const Schedule& given, double budget, std::function<double(const Schedule&)> timer) {
        options.budget = budget;
        options.clock = [ticks = 0.0]() mutable { return ticks++; };
        options.timer = std::move(timer);
        return tune(description.program, {.schedule = given, .transforms = transforms}, inputs, options);
    }

    Description description = parseDescription(R"(
inputs:
  x: f32[N]
compute: |
  x = x * 3 + 1
  total = x.sum()
outputs: [x, total]
sample: {N: 100000}
)");
    HostArguments inputs = sampleInputs(description.program.ir(), description.sample);
    TuningOptions options;
    decltype(CompileOptions::transforms) transforms;
};

} // namespace

TEST_CASE_METHOD(Tuning, "tuning checks real candidates within its budget, and leaves the inputs alone") {
    const TensorView& x = inputs.tensors.at("x")[0];
    const Tensor before = Tensor::copyOf(x);
    const SearchResult result = run({.workgroups = 1}, 4.5, [](const Schedule& schedule) {
        return schedule.workgroups == 1                                             ? 10
               : schedule.tileOrder == TileOrder::Dynamic || !schedule.tile.empty() ? 1
                                                                                    : 2;
    });
    CHECK(result.trials.size() == 5);
    CHECK(std::get<double>(result.trials[1].outcome) == 10);
    CHECK(result.best.workgroups == 0);
    CHECK(result.bestSeconds == 1);
    CHECK(result.defaultSeconds == 2);
    for (const ScheduleTrial& trial : result.trials)
        if (const auto* rejection = std::get_if<Rejection>(&trial.outcome)) {
            INFO(rejection->reason);
            CHECK(rejection->kind == Rejection::Kind::Pruned);
        }
    CHECK(std::memcmp(x.data, before.data, byteCount(x)) == 0);
}

TEST_CASE_METHOD(Tuning, "with no time at all, the user's schedule still has its turn") {
    const SearchResult result =
        run({.workgroups = 1}, 0, [](const Schedule& schedule) { return schedule.workgroups == 1 ? 1 : 2; });
    CHECK(result.trials.size() == 2);
    CHECK(result.best == Schedule{.workgroups = 1});
}

TEST_CASE_METHOD(Tuning, "a schedule that the generator refuses is pruned, and progress can end the search") {
    options.progress = [](const SearchResult& soFar, double spent) {
        CHECK(spent == static_cast<double>(soFar.trials.size()) / 100);
        return soFar.trials.size() < 2;
    };
    const SearchResult result = run({.loops = {"split no_such_loop 4"}}, 100, [](const Schedule&) { return 1; });
    REQUIRE(result.trials.size() == 2);
    CHECK(std::get<Rejection>(result.trials[1].outcome).kind == Rejection::Kind::Pruned);
    CHECK(result.best == Schedule{});
}

TEST_CASE_METHOD(Tuning, "a candidate with a wrong result is left out, however fast") {
    transforms.emplace_back("connect_workgroups", std::make_shared<BreakBlockedOrder>());
    const SearchResult result = run({.tileOrder = TileOrder::Blocked}, 1.5,
                                    [](const Schedule& schedule) { return schedule == Schedule{} ? 2 : 1; });
    REQUIRE(result.trials.size() == 2);
    CHECK_THAT(std::get<Rejection>(result.trials[1].outcome).reason, Catch::Contains("a wrong result"));
    CHECK(result.best == Schedule{});
}
