#include "support/stages.hpp"

#include <catch2/catch.hpp>

using namespace tileroll;
using namespace tileroll::test;

namespace {

const Sketch addsRows{"y: f32[R, D]; i: i64[T]; x: f32[T, D]", "y = y.index_add(0, i, x)",
                      "R: 6, D: 40, T: 50, i: {min: -2, max: 7}"};

} // namespace

TEST_CASE("tile_scatters gives each element one owner, and touches nothing for an index out of range") {
    const Record record = Stages(addsRows, GENERATE(cpu(), gpu())).finished();
    std::map<std::int64_t, std::set<std::pair<std::int64_t, int>>> owners;
    for (const Touch& touch : record.stores("y"))
        for (int lane = 0; lane < touch.lanes; ++lane)
            owners[touch.offset + lane].emplace(touch.workgroup, touch.workitem);
    REQUIRE_FALSE(owners.empty());
    CHECK(owners.begin()->first >= 0);
    CHECK(owners.rbegin()->first < 6 * 40);
    for (const auto& [element, who] : owners)
        CHECK(who.size() == 1);
}

TEST_CASE("tile_scatters adds floats atomically only if the schedule allows it") {
    const auto atomics = [](const ScheduleKeys& schedule) {
        return std::ranges::count(Stages(addsRows, gpu(), schedule).finished().touches, Touch::Atomic, &Touch::kind);
    };
    CHECK(atomics({}) == 0);
    CHECK(atomics({{"atomics", "true"}}) > 0);
}

TEST_CASE("a write through an index in place touches only what it writes") {
    const Stages stages(
        {"y: f32[R, D]; i: i64[T]; x: f32[T, D]", "y[i] = x", "R: 500, D: 8, T: 2, i: {values: [7, 400]}"},
        GENERATE(cpu(), gpu()));
    const Record record = stages.finished();
    CHECK(record.loads("y").empty());
    CHECK(offsetsOf(record.stores("y")).size() == 16);
}

TEST_CASE("tile_scatters asks the cache for the elements that later indices name, only in a large target") {
    const auto prefetched = [](int bins) {
        const Stages stages({"y: f32[R]; i: i64[T]; x: f32[T]", "y = y.index_add(0, i, x)",
                             fmt::format("R: {}, T: 40, i: {{min: 77, max: 77}}", bins)},
                            cpu());
        return std::ranges::count_if(stages.finished().touches, [](const Touch& touch) {
            return touch.kind == Touch::Prefetch && touch.offset == 77;
        });
    };
    CHECK(prefetched(100) == 0);
    CHECK(prefetched(int(machineFor(cpu()).ownCacheBytes / 2)) == 8);
}
