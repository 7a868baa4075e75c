// The page's picture of the tiles, against the accesses that the finished graphs make.
#include "client/shell.hpp"
#include "support/stages.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

using namespace tileroll;
using namespace tileroll::test;
using Catch::Contains;

namespace {

using Takers = std::vector<std::string>;

std::string descriptionOf(const std::string& inputs, const std::string& value, const std::string& sample,
                          const std::string& schedule) {
    return fmt::format("inputs: {{{}}}\ncompute: |\n  y = {}\noutputs: [y]\nsample: {{{}}}\nschedule: {{{}}}\n", inputs,
                       value, sample, schedule);
}

/// As the page words it, for each tile in the order of `tileOf`.
template <class TileOf>
Takers takersOf(const std::vector<Touch>& touches, TileOf tileOf) {
    std::map<std::pair<std::size_t, std::int64_t>, std::set<std::int64_t>> byTile;
    for (const Touch& touch : touches)
        byTile[{touch.item, tileOf(touch.offset)}].insert(touch.workgroup);
    Takers takers;
    for (const auto& [tile, workgroups] : byTile)
        takers.push_back(fmt::format("workgroup {}", fmt::join(workgroups, ", ")));
    return takers;
}

struct Page : Shell {
    // Graphviz would take most of the time.
    Page() { writeScript("dot", "echo '<svg></svg>'"); }

    Takers drawn(const std::string& description, const Target& target) const {
        folder.write("d.yaml", description);
        const std::string where = target.kind == Target::Kind::Cpu ? "cpu" : "emulate --arch " + target.architecture;
        REQUIRE(succeed("explain d.yaml --html page.html --target " + where, "PATH=\"$PWD:$PATH\"").error == "");
        const std::string page = folder.read("page.html");
        Takers takers;
        for (std::size_t at = 0; (at = page.find("<g transform", at)) != std::string::npos;) {
            at = page.find(": ", at) + 2;
            takers.push_back(page.substr(at, page.find('<', at) - at));
        }
        return takers;
    }

    static Record ran(const std::string& description, const Target& target) {
        return Stages(Case(description), target).finished();
    }
};

} // namespace

TEST_CASE_METHOD(Page, "the picture shows who takes each tile of a list, in every static order") {
    const std::string order =
        GENERATE("persistent: true", "tile_order: strided", "tile_order: blocked", "persistent: false");
    CAPTURE(order);
    const std::string description = descriptionOf("x: 'list i32[n]'", "x + 1", "n: [0, 600, 28, 0, 575]",
                                                  "tile: 4, vector: 1, workgroups: 3, " + order);
    CHECK(drawn(description, cpu()) ==
          takersOf(ran(description, cpu()).stores("y"), [](std::int64_t offset) { return offset / 4; }));
}

TEST_CASE_METHOD(Page, "the picture shows a loop that is bound to workgroups as tiles") {
    const std::string description =
        descriptionOf("x: 'i32[n]'", "x + 1", "n: 40",
                      "tile: 8, vector: 1, workgroups: 3, loops: [split i_in 4, bind i_in_outer workgroups]");
    CHECK(drawn(description, cpu()) ==
          takersOf(ran(description, cpu()).stores("y"), [](std::int64_t offset) { return offset / 4; }));
}

TEST_CASE_METHOD(Page, "the picture puts a product's swizzled tiles where they lie") {
    // The second renumbers its workgroups too.
    const Target target = emulate(GENERATE("sm_90", "gfx942"));
    const std::string description = descriptionOf("a: 'i32[M, K]', b: 'i32[K, N]'", "a @ b", "M: 176, K: 1, N: 48",
                                                  "tile: [16, 16, 4], workgroup_size: 64, workgroups: 10");
    const Takers takers = drawn(description, target);
    CHECK(takers.size() == 11 * 3);
    CHECK(takers == takersOf(ran(description, target).stores("y"),
                             [](std::int64_t offset) { return offset / 48 / 16 * 3 + offset % 48 / 16; }));
}

TEST_CASE_METHOD(Page, "the picture names all that share a tile, and none for a tile that is drawn by ticket") {
    const auto product = [](const std::string& schedule) {
        return descriptionOf("a: 'f32[M, K]', b: 'f32[K, N]'", "a @ b", "M: 18, K: 72, N: 4",
                             "tile: [6, 64, 12], vector: 4, " + schedule);
    };
    // Of 18 steps, 7 workgroups make only 6 runs.
    const std::string streamed = product("workgroups: 7, stream_k: true");
    const Takers takers = drawn(streamed, cpu());
    CHECK(takers == Takers{"workgroup 0, 1", "workgroup 2, 3", "workgroup 4, 5"});
    CHECK(takers == takersOf(ran(streamed, cpu()).loads("a"), [](std::int64_t offset) { return offset / 72 / 6; }));
    CHECK(drawn(product("workgroups: 2"), cpu()) == Takers{"workgroup 0", "workgroup 1", "any workgroup"});
}

TEST_CASE_METHOD(Page, "the page draws no tiles that only the device can count, and keeps a name as text") {
    drawn("name: '<i>x'\n" + descriptionOf("x: 'f32[T]', counts: 'i32[E]'", "cat(split(x, counts) * item_index)",
                                           "T: 9, E: 2, counts: {values: [4, 5]}", ""),
          cpu());
    CHECK_THAT(folder.read("page.html"),
               Contains("Only the device knows") && Contains("&#60;i&#62;x") && !Contains("<i>"));
}

TEST_CASE_METHOD(Page, "the page does not replace its description") {
    folder.write("d.yaml", descriptionOf("x: 'f32[n]'", "x + 1", "n: 4", ""));
    CHECK_THAT(refusal(2, "explain d.yaml --html ./d.yaml"), Contains("replace the description"));
}

TEST_CASE_METHOD(Page, "the picture has the workgroups that a launch has, with several shares for each thread") {
    // It moves 24 MiB, which is three shares for each of two threads.
    folder.write("d.yaml", descriptionOf("x: 'i32[n]'", "x + 1", "n: 3145728", "tile: 262144"));
    succeed("explain d.yaml --html page.html --target cpu", "OMP_NUM_THREADS=2 PATH=\"$PWD:$PATH\"");
    CHECK_THAT(folder.read("page.html"), Contains("12 tiles for 6 workgroups") && Contains("workgroup 5<"));
}
