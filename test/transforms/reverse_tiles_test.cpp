#include "support/stages.hpp"

#include <catch2/catch.hpp>

#include <algorithm>

using namespace tileroll;
using namespace tileroll::test;

namespace {

const Sketch scaled{"x: list f32[n]", "y = x / stack(x.abs().sum()).sum()", "n: [300, 0, 7, 1000, 0]"};

/// Where each store of `y` lies, in the order that one workgroup makes them.
std::vector<std::size_t> itemsStored(const Target& target, ScheduleKeys schedule) {
    schedule.emplace_back("workgroups", "1");
    std::vector<std::size_t> items;
    for (const Touch& store : Stages(scaled, target, schedule).finished().stores("y"))
        if (items.empty() || items.back() != store.item)
            items.push_back(store.item);
    return items;
}

} // namespace

TEST_CASE("reverse_tiles starts a second pass where the first ended") {
    CHECK(itemsStored(gpu(), {}) == std::vector<std::size_t>{3, 2, 0});
}

TEST_CASE("reverse_tiles leaves the CPU, and an order that the schedule names") {
    CHECK(itemsStored(cpu(), {}) == std::vector<std::size_t>{0, 2, 3});
    CHECK(itemsStored(gpu(), {{"tile_order", "strided"}}) == std::vector<std::size_t>{0, 2, 3});
}

TEST_CASE("reversed tiles are each visited once") {
    const Stages stages(
        scaled, gpu(),
        {{"tile", "256"}, {"workgroups", GENERATE("2", "3", "64")}, {"persistent", GENERATE("true", "false")}});
    CHECK(coverOnce(stages.finished().stores("y"), {300, 0, 7, 1000, 0}));
}
