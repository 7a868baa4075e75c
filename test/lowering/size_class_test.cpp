// A large tensor with a short axis gets code that knows so.
#include "support/stages.hpp"

#include <catch2/catch.hpp>

#include <set>

using namespace tileroll;
using namespace tileroll::test;
using Names = std::vector<std::string>;

namespace {

/// Why a kernel for `x + b` compiles, when it is called with each of these shapes in turn.
Names reasonsFor(const std::vector<std::pair<int, int>>& shapes, const std::string& sizeClasses = "true") {
    Case c =
        Sketch{"x: f32[M, N]; b: f32[N]", "y = x + b", "M: 1, N: 1"}.toCase().schedule("size_classes", sizeClasses);
    Names reasons;
    c.options.lazy = true;
    c.options.watch = [&](const CompileProgress& progress) {
        if (progress.done)
            reasons.push_back(progress.reason);
    };
    const Kernel kernel = c.kernel(cpu());
    for (const auto& [rows, columns] : shapes)
        CHECK(faultsOf(kernel, c.set("M", std::to_string(rows)).set("N", std::to_string(columns)).inputs()) == "");
    return reasons;
}

/// Of all accesses of a wave to a tensor, the bytes that are used over the bytes of the 32-byte sectors touched; and
/// the share of a wave's work-items that take part.
std::pair<double, double> useOfWaves(const std::vector<Touch>& touches, int elementBytes) {
    constexpr int waveSize = 32, sectorBytes = 32;
    std::set<std::tuple<std::int64_t, int, std::int64_t>> sectors;
    std::map<std::pair<std::int64_t, int>, int> counts;
    std::map<std::pair<std::int64_t, int>, int> longest;
    std::int64_t bytes = 0;
    for (const Touch& touch : touches) {
        const int wave = touch.workitem / waveSize;
        bytes += touch.lanes * elementBytes;
        sectors.insert({touch.workgroup, wave, touch.offset * elementBytes / sectorBytes});
        int& most = longest[{touch.workgroup, wave}];
        most = std::max(most, ++counts[{touch.workgroup, touch.workitem}]);
    }
    double slots = 0;
    for (const auto& [wave, most] : longest)
        slots += most * waveSize;
    return {double(bytes) / double(sectors.size() * sectorBytes), double(touches.size()) / slots};
}

} // namespace

TEST_CASE("only a large tensor with a short axis compiles a size class, and each class once") {
    CHECK(reasonsFor({{100, 3}, {100, 1}, {2000, 200}, {3, 100000}}) == Names{"its first use"});
    CHECK(reasonsFor({{100000, 3}, {90001, 3}, {30000, 10}, {20000, 16}}) ==
          Names{"the size class N = 3", "the size class N = 9 to 16"});
}

TEST_CASE("the schedule turns size classes off, or moves their threshold") {
    CHECK(reasonsFor({{100, 3}, {100000, 3}}, "false") == Names{"its first use"});
    CHECK(reasonsFor({{10, 3}, {100, 3}}, "300") == Names{"its first use", "the size class N = 3"});
    CHECK_THROWS_WITH(Schedule().set("size_classes", "often"), Catch::Contains("size_classes"));
}

TEST_CASE("on the CPU a short axis shares its vectors with its neighbour") {
    const Sketch sketch = GENERATE(Sketch{"x: f32[M, N]; b: f32[N]", "y = x + b", "M: 256, N: 1"},
                                   Sketch{"x: f32[M, N]; b: f32[N]", "y = x + b", "M: 256, N: 3"},
                                   Sketch{"x: f32[B, M, N]", "y = x.mT", "B: 2, M: 1, N: 256"},
                                   Sketch{"x: f32[B, M, N]", "y = x.mT", "B: 2, M: 3, N: 256"},
                                   Sketch{"x: f32[M, N]", "y = softmax(x, 1)", "M: 256, N: 2"});
    CAPTURE(sketch.compute, sketch.sample);
    const Record record = Stages(sketch, cpu(), {{"size_classes", "1"}}).finished();
    for (const std::vector<Touch>& touches : {record.loads("x"), record.stores("y")})
        CHECK(offsetsOf(touches).size() >= 4 * touches.size());
}

TEST_CASE("on a GPU a short axis leaves few work-items idle, and accesses coalesced") {
    const Sketch sketch = GENERATE(Sketch{"x: f32[M, N]; b: f32[N]", "y = x + b", "M: 4096, N: 1"},
                                   Sketch{"x: f32[M, N]; b: f32[N]", "y = x + b", "M: 2048, N: 3"},
                                   Sketch{"x: f32[B, M, N]", "y = x.mT", "B: 4, M: 1, N: 1024"},
                                   Sketch{"x: f32[B, M, N]", "y = x.mT", "B: 2, M: 3, N: 1024"},
                                   Sketch{"x: f32[B, M, N]", "y = x.mT", "B: 2, M: 1024, N: 3"},
                                   Sketch{"x: f32[M, N]", "y = x.sum(1)", "M: 2048, N: 2"},
                                   Sketch{"x: f32[M, N]", "y = softmax(x, 1)", "M: 1024, N: 7"});
    CAPTURE(sketch.compute, sketch.sample);
    const Record record = Stages(sketch, gpu(), {{"size_classes", "1"}}).finished();
    for (const std::vector<Touch>& touches : {record.loads("x"), record.stores("y")}) {
        const auto [coalesced, busy] = useOfWaves(touches, 4);
        CHECK(coalesced > 0.85);
        CHECK(busy >= 0.75);
    }
}

TEST_CASE("a list may mix size classes, other sizes and empty items") {
    const std::string compute = GENERATE("y = x.T", "y = softmax(x, 1)", "y = x.sum(0)");
    const Case c = Sketch{"x: list f32[M, N]", compute, "M: [70, 1, 0, 45, 3, 33, 40], N: [1, 90, 3, 3, 50, 12, 41]"}
                       .toCase()
                       .schedule("size_classes", "1");
    for (const Target& target : hostTargets())
        c.check(target);
}

TEST_CASE("the short items of a list give no class to the work on all of them joined") {
    const Case c = Sketch{"x: list f32[N]; i: i32[C]", "t = cat(x).argsort(0); y = index_add(t, 0, i, t[i])",
                          "N: [4, 16, 5], C: 31, i: {min: 0, max: 6}"}
                       .toCase()
                       .schedule("size_classes", "1");
    for (const Target& target : hostTargets())
        c.check(target);
}
