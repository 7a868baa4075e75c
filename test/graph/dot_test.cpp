#include "graph/dot.hpp"
#include "lowering/trace.hpp"
#include "support/partial.hpp"
#include "support/scratch_folder.hpp"
#include "support/stages.hpp"

#include <catch2/catch.hpp>

#include <algorithm>

#include <cstdlib>
#include <sstream>

using namespace tileroll;
using namespace tileroll::test;

namespace {

const std::string highlight = "#ffd54f";

/// The lines of `dot` that have `text`.
std::string linesWith(const std::string& dot, const std::string& text) {
    std::istringstream stream(dot);
    std::string found;
    for (std::string line; std::getline(stream, line);)
        found += line.find(text) == std::string::npos ? "" : line + '\n';
    return found;
}

} // namespace

TEST_CASE("a drawing highlights what changed since the last, and leaves out what is dead") {
    const Stages stages({"x: f32[M, N]", "y = x.T", "M: 1, N: 1"}, cpu());
    DotWriter draw;
    CHECK(linesWith(draw({stages.graphBefore("tile_transpositions")}), highlight).empty());

    KernelGraph graph = stages.graphAfter("tile_transpositions");
    graph.coordinates.add(Dimension::Kind::Linear, "unused");
    const std::string dot = draw({graph});
    CHECK_THAT(linesWith(dot, highlight), Catch::Contains("m_tile?") && !Catch::Contains("Join"));
    CHECK_THAT(dot, Catch::Contains("Join") && !Catch::Contains("unused"));
    CHECK(linesWith(draw({graph}), highlight).empty());
}

TEST_CASE("a drawing opens only each section's first path, unless asked for all") {
    const KernelGraph graph = Stages({"x: f32[n]", "y = x + 1", "n: 1"}, gpu()).graphAfter("tile_elements");
    const auto loads = [&](DotWriter draw) { return std::ranges::count(linesWith(draw({graph}), "Load x"), '\n'); };
    CHECK(loads(DotWriter()) == 1);
    CHECK(loads(DotWriter(DotWriter::Paths::All)) == 2);
}

TEST_CASE("markup in a user's text is escaped, and malformed UTF-8 is dropped") {
    CHECK(escapeMarkup("<b a='1' c=\"2\">&größe\n\xC3") == "&#60;b a=&#39;1&#39; c=&#34;2&#34;&#62;&#38;größe  ");
}

TEST_CASE("Graphviz reads a hostile name as text", "[skippable]") {
    if (std::system("dot -V 2>/dev/null") != 0) {
        skip("Graphviz is not installed");
        return;
    }
    const Case c(R"(name: "a\"> ] x -> y [<b>\\N & */\nb")"
                 "\ninputs:\n  größe: f32[n]\ncompute: |\n  y = größe + 1\noutputs: [y]\n");
    const ScratchFolder folder;
    folder.write("in.dot", trace(c.program().ir(), {.target = gpu()}).back().dot);
    REQUIRE(std::system(("dot -Tsvg -o '" + folder / "out.svg" + "' '" + folder / "in.dot" + "'").c_str()) == 0);
    CHECK_THAT(folder.read("out.svg"), Catch::Contains("[&lt;b&gt;\\N &amp; */ b") && Catch::Contains("Load größe"));
}

TEST_CASE("tracing a long chain that uses each value twice stays small") {
    std::string chain = "y = x";
    for (int i = 0; i < 60; ++i)
        chain += "; y = y * y - y";
    const Case c = Sketch{"x: f32[n]", chain, "n: 1"}.toCase();
    const std::vector<Step> steps = trace(c.program().ir(), {.target = cpu()});
    for (const Step& step : steps)
        CHECK(step.dot.size() + step.loopNest.size() < 200000);
    CHECK_THAT(steps.back().loopNest, Catch::Contains("store"));
}
