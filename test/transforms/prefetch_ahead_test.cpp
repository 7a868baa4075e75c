#include "support/small_caches.hpp"
#include "support/stages.hpp"

#include <catch2/catch.hpp>

#include <set>

using namespace tileroll;
using namespace tileroll::test;

namespace {

constexpr int perLine = 16;

Record run(const Sketch& sketch, const std::string& tile) {
    Case c = sketch.toCase().schedule("tile", tile).schedule("vector", "16").schedule("workgroups", "1");
    c.options = withSmallCaches(c.options);
    return Stages(c, cpu()).finished();
}

/// The share of an `f32` tensor's lines that are asked for before they are first loaded.
double foreseen(const Sketch& sketch, const std::string& tile = "256", std::string_view tensor = "x") {
    std::set<std::int64_t> asked, loaded;
    int count = 0;
    for (const Touch& touch : run(sketch, tile).touches) {
        const std::int64_t line = touch.offset / perLine;
        if (touch.storage == tensor && touch.kind == Touch::Prefetch)
            asked.insert(line);
        else if (touch.storage == tensor && loaded.insert(line).second)
            count += int(asked.contains(line));
    }
    return double(count) / double(loaded.size());
}

} // namespace

TEST_CASE("prefetch_ahead asks for a run's lines before they are loaded, unless all fit the cache") {
    const Sketch sketch{"x: f32[n]", "y = sigmoid(x)", "n: 1024"};
    CHECK(foreseen(sketch) > 0.9);
    CHECK(Stages(sketch, cpu()).finished().all(Touch::Prefetch, "x").empty());
}

TEST_CASE("prefetch_ahead looks to the next rows where a row is short") {
    CHECK(foreseen({"x: f32[M, N]", "y = x[:, :32] + 1", "M: 40, N: 128"}) > 0.9);
}

TEST_CASE("prefetch_ahead asks for a norm's next row while it goes through this one again") {
    CHECK(foreseen({"x: f32[M, N]", "y = x / x.norm(dim=1, keepdim=True)", "M: 8, N: 128"}, "1024") > 0.85);
}

TEST_CASE("prefetch_ahead asks for a transposition's next tile") {
    CHECK(foreseen({"x: f32[M, N]", "y = x.T", "M: 32, N: 128"}, "[16, 16]") > 0.7);
}

TEST_CASE("prefetch_ahead leaves stores that bypass the cache") {
    const Record record = run({"x: f32[n]", "y = x + 1", "n: 1024"}, "256");
    REQUIRE(record.stores("y").at(0).streams);
    CHECK(record.all(Touch::Prefetch, "y").empty());
}
