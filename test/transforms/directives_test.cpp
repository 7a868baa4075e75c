#include "codegen/printer.hpp"
#include "support/stages.hpp"

#include <tileroll/unstable/directives.hpp>

#include <catch2/catch.hpp>

#include <set>

using namespace tileroll;
using namespace tileroll::test;

namespace {

/// Its loops are n_in around m_in, of 8 each.
const Sketch grid{"x: f32[M, N]", "y = x.T", "M: 8, N: 8"};
/// Its loop is i_in, of 256.
const Sketch row{"x: f32[n]", "y = x + 1", "n: 300"};
const Sketch sums{"x: f32[M, N]", "y = x.sum(1)", "M: 3, N: 50"};

Stages direct(const Sketch& sketch, const Target& target, const std::string& loops) {
    return {sketch,
            target,
            {{"tile", &sketch == &grid ? "[8, 8]" : "256"},
             {"vector", "1"},
             {"workgroups", "100"},
             {"skip", "[stage_through_shared]"},
             {"loops", "[" + loops + "]"}}};
}

Record directed(const Sketch& sketch, const Target& target, const std::string& loops) {
    return direct(sketch, target, loops).finished();
}

void checkRefused(const Sketch& sketch, const Target& target, const std::string& loops, const std::string& reason) {
    CAPTURE(loops);
    CHECK_THROWS_MATCHES(
        direct(sketch, target, loops), Error,
        Catch::Predicate<Error>(
            [&](const Error& error) { return std::string_view(error.what()).find(reason) != std::string_view::npos; },
            reason));
}

} // namespace

TEST_CASE("split guards its remainder") {
    const Stages stages = direct(row, GENERATE(cpu(), gpu()), "split i_in 100");
    CHECK(stages.after("directive_1_split").iterations["i_in_outer"] == 2 * 3);
    CHECK(coverOnce(stages.finished().stores("y"), {300}));
    CHECK(coverOnce(directed(sums, cpu(), "split n_in 7").loads("x"), {150}));
}

TEST_CASE("fuse makes one loop that keeps the order") {
    Record run = directed(grid, cpu(), "fuse n_in m_in");
    CHECK(run.iterations["n_in_m_in"] == 64);
    CHECK(offsetsOf(run.stores("y")) == upTo(64));
    checkRefused(grid, cpu(), "fuse m_in n_in", "is not all that");
}

TEST_CASE("reorder changes which side is contiguous") {
    CHECK(offsetsOf(directed(grid, cpu(), "reorder m_in n_in").loads("x")) == upTo(64));
    checkRefused(sums, cpu(), "reorder n_in m_in", "not perfectly nested");
    checkRefused(grid, cpu(), "reorder n_in n_in", "twice");
}

TEST_CASE("unroll writes a loop out") {
    Record run = directed(grid, cpu(), "unroll m_in");
    CHECK(run.iterations["m_in"] == 0);
    CHECK(run.iterations["n_in"] == 8);
    checkRefused(row, cpu(), "unroll i_in", "at most 64");
    checkRefused(row, gpu(), "unroll i_in", "the only loop that the work-items share");
}

TEST_CASE("vectorise makes lanes of a loop") {
    CHECK(widest(directed(row, GENERATE(cpu(), gpu()), "split i_in 2, vectorise i_in_inner").stores("y")) == 2);
    CHECK(widest(directed(sums, cpu(), "split n_in 8, vectorize n_in_inner").loads("x")) == 8);
    checkRefused(row, cpu(), "split i_in 3, vectorise i_in_inner", "has 3 iterations");
    checkRefused(grid, cpu(), "vectorise m_in, vectorise n_in", "vectorised already");
}

TEST_CASE("parallel spreads a loop over threads or work-items") {
    CHECK(workgroupsIn(directed(grid, cpu(), "parallel n_in").stores("y")) == 8);
    CHECK(workitemsIn(directed(grid, gpu(), "unroll m_in").stores("y")) == 8);
    CHECK(workitemsIn(directed(grid, gpu(), "unroll m_in, parallel m_in").stores("y")) == 64);
    checkRefused(sums, cpu(), "parallel n_in", "reduction loop");
}

TEST_CASE("bind gives a loop to workgroups") {
    for (const Touch& store : directed(grid, GENERATE(cpu(), gpu()), "bind m_in workgroups").stores("y"))
        CHECK(store.workgroup == store.offset % 8);
    checkRefused(grid, cpu(), "bind m_in workgroups, bind m_in virtual", "already bound");
}

TEST_CASE("bind gives a loop to work-items") {
    for (const Touch& store : directed(grid, gpu(), "bind n_in workitems").stores("y"))
        CHECK(store.workitem == store.offset / 8);
    checkRefused(grid, gpu(), "bind n_in workitems, bind m_in workitems", "already bound");
    checkRefused(grid, cpu(), "bind n_in workitems", "no work-items");
}

TEST_CASE("bind interleaves virtual threads") {
    Integers offsets = offsetsOf(directed(row, cpu(), "split i_in 128, bind i_in_outer virtual").stores("y"));
    offsets.resize(4);
    CHECK(offsets == Integers{0, 128, 1, 129});
}

TEST_CASE("pipeline loads an iteration ahead, and nothing twice") {
    const Record run = directed(row, cpu(), "pipeline i_in");
    CHECK(coverOnce(run.loads("x"), {300}));
    std::int64_t loaded = 0;
    for (const Touch& touch : run.touches) {
        if (touch.storage == "x")
            loaded = touch.offset;
        if (touch.storage == "y" && touch.offset < 255)
            CHECK(loaded == touch.offset + 1);
    }
    CHECK(coverOnce(directed(row, gpu(), "bind i_in workitems, pipeline i_in_round").loads("x"), {300}));
    CHECK(widest(directed(sums, cpu(), "split n_in 4, vectorise n_in_inner, pipeline n_in_outer").loads("x")) == 4);
    checkRefused(row, cpu(), "pipeline i_in, parallel i_in", "from one iteration to the next");
}

TEST_CASE("prefetch asks for an element at the distance, and for none past the end") {
    const Record run = directed(row, cpu(), "prefetch x i_in 16");
    Integers expected = upTo(300);
    expected.erase(expected.begin(), expected.begin() + 16);
    CHECK(offsetsOf(run.all(Touch::Prefetch, "x")) == expected);
    checkRefused(row, cpu(), "prefetch x top 1", "trivial");
    checkRefused(row, cpu(), "prefetch y i_in 1", "does not move through y");
    checkRefused(row, cpu(), "prefetch w i_in 1", "no tensor");
}

TEST_CASE("pragma takes only the known ones") {
    const Stages stages = direct(row, cpu(), "pragma i_in unroll 4");
    CHECK_THAT(printLoopNest(stages.graphAfter("check_budget")), Catch::Contains("#pragma GCC unroll 4\n"));
    checkRefused(row, cpu(), "pragma i_in omp parallel", "known pragmas");
    checkRefused(row, cpu(), "pragma i_in unroll 4;abort()", "known pragmas");
}

TEST_CASE("start makes a loop count from above 0") {
    const Stages stages = direct(row, cpu(), "start i_in 5");
    CHECK_THAT(printLoopNest(stages.graphAfter("check_budget")), Catch::Contains("i_in = 5;"));
    CHECK(coverOnce(stages.finished().stores("y"), {300}));
    checkRefused(row, cpu(), "start i_in 5, split i_in 2", "does not start at 0");
}

TEST_CASE("a tiled product takes pragma and prefetch, and refuses the rest") {
    const Sketch product{"a: f32[M, K]; b: f32[K, N]", "y = a @ b", "M: 7, K: 30, N: 9"};
    const auto with = [&](const std::string& loops) {
        return Stages(product, cpu(), {{"tile", "[6, 16, 12]"}, {"loops", "[" + loops + "]"}});
    };
    const auto prefetches = [](const Stages& stages) { return stages.finished().all(Touch::Prefetch, "a").size(); };
    const Stages directed = with("prefetch a k 1, pragma k unroll 3");
    CHECK(prefetches(directed) > prefetches(with("")));
    CHECK_THAT(printLoopNest(directed.graphAfter("check_budget")), Catch::Contains("#pragma GCC unroll 3\n"));
    for (const char* loops : {"split k 2", "unroll k", "pipeline k", "parallel row", "start k 1"})
        CHECK_THROWS_WITH(with(loops), Catch::Contains("belongs to a matrix product"));
}

TEST_CASE("a directive that cannot be read, or names no loop, says what would do") {
    checkRefused(row, cpu(), "split i_inn 4", "did you mean 'i_in'");
    checkRefused(row, cpu(), "splt i_in 4", "did you mean 'split'");
    checkRefused(row, cpu(), "split i_in", "write split LOOP FACTOR");
    checkRefused(row, cpu(), "split i_in four", "not a whole number");
    checkRefused(row, cpu(), "split i_in 0", "from 1 to");
    checkRefused(row, cpu(), "bind i_in workitem", "did you mean 'workitems'");
    checkRefused(row, cpu(), "split top 2", "one iteration");
}

TEST_CASE("directives can be given from C++") {
    Case c = row.toCase().schedule("vector", "1").schedule("tile", "64");
    c.options.transforms = {{std::string(directivesFollow), directive::split("i_in", 4)},
                            {"split", directive::vectorise("i_in_inner")}};
    CHECK(widest(Stages(c, cpu()).finished().loads("x")) == 4);
    c.check(cpu());
    c.options.transforms = {{"resolve_indices", directive::unroll("i_in")}};
    CHECK_THROWS_WITH(c.kernel(cpu()), Catch::Contains("run it after name_loops"));
    c.options.transforms = {{std::string(directivesFollow), directive::split("i_in", 4)},
                            {"split", directive::split("i_in_outr", 2)}};
    CHECK_THROWS_WITH(c.kernel(cpu()), Catch::StartsWith("cannot 'split i_in_outr 2': there is no loop named"));
}

TEST_CASE("a directive can be skipped") {
    const Stages stages(row, cpu(), {{"vector", "1"}, {"loops", "[split i_in 4]"}, {"skip", "[directive_1_split]"}});
    CHECK(stages.finished().iterations["i_in_outer"] == 0);
}

TEST_CASE("a released directive whose loop is gone is left out with a warning") {
    const auto [sketch, directive] = GENERATE(table<Sketch, std::string>({
        {{"w: f32[V, D]; i: i64[B, L]", "y = w[i].sum(1)", "V: 9, D: 8, B: 3, L: 20, i: {min: 0, max: 8}"},
         "pragma l_in_vector_outer nounroll"},
        {{"x: f32[N, 3]; b: f32[3]", "y = x + b", "N: 9"}, "pragma n_in nounroll"},
        {{"a: f32[M, K]; b: f32[K, N]", "y = a @ b", "M: 3, K: 4, N: 5"}, "pragma line_9 nounroll"},
    }));
    Case c = sketch.toCase();
    c.schedule("vector", "4").schedule("loops", "[" + directive + "]").check(cpu());
    CHECK_THAT(c.kernel(cpu()).warnings().at(0), Catch::Contains(directive) && Catch::Contains("It is left out"));
}

TEST_CASE("a directive turns off optimisations only in the sections that have its loops") {
    Case c("inputs: {x: 'f32[M, N]', z: 'f32[K]'}\ncompute: |\n  y = x - x.amax(1, keepdim=True)\n  w = z * 2\n"
           "outputs: [y, w]\nsample: {M: 40, N: 3, K: 9}\n");
    const auto pathsOfRows = [&] {
        std::vector<std::string> paths = Stages(c, cpu()).finished().paths;
        return std::set(paths.begin(), paths.end());
    };
    const std::set<std::string> free = pathsOfRows();
    REQUIRE(free.contains("short"));
    c.schedule("loops", "[pragma k_in_vector nounroll]");
    CHECK(pathsOfRows() == free);
}
