#include "explain/page.hpp"

#include "explain/graphviz.hpp"
#include "explain/tile_map.hpp"
#include "explain/wording.hpp"
#include "graph/dot.hpp"
#include "lowering/recipe.hpp"
#include "lowering/trace.hpp"

#include <tileroll/error.hpp>

#include <fmt/format.h>

#include <set>
#include <sstream>

namespace tileroll {
namespace {

constexpr std::string_view style = R"(
body { margin: 0; display: flex; font: 14px/1.45 system-ui, sans-serif; color: #263238 }
nav { flex: none; width: 17em; height: 100vh; overflow: auto; position: sticky; top: 0; background: #eceff1 }
nav a, nav b { display: block; padding: 1px 1em; color: inherit; text-decoration: none }
nav b { margin-top: .8em }
nav a.idle { color: #90a4ae }
nav a.current { background: #263238; color: white }
main { flex: 1; min-width: 0; padding: 0 1.5em 2em }
section[hidden] { display: none }
pre { background: #fafafa; border: 1px solid #e0e0e0; padding: .8em; overflow: auto; font-size: 12px }
mark { background: #ffe9a6 }
.graphs { overflow: auto; cursor: zoom-in }
.graphs svg { max-width: 100%; height: auto }
.graphs.full { cursor: zoom-out }
.graphs.full svg { max-width: none }
figure { display: inline-block; vertical-align: top; margin: 0 2em 1.2em 0 }
figcaption { font-size: 12px; margin-bottom: .3em }
figure text { font-size: 10px; text-anchor: middle; pointer-events: none }
)";

constexpr std::string_view script = R"(
const links = [...document.querySelectorAll("nav a")];
const current = () => Math.max(links.findIndex(link => link.hash === location.hash), 0);
function show() {
  links.forEach((link, i) => {
    link.classList.toggle("current", i === current());
    document.querySelector(link.hash).hidden = i !== current();
  });
  scrollTo(0, 0);
}
addEventListener("hashchange", show);
addEventListener("load", show);
addEventListener("keydown", event => {
  const next = links[current() + {ArrowLeft: -1, ArrowRight: 1}[event.key]];
  if (next) location.hash = next.hash;
});
for (const graphs of document.querySelectorAll(".graphs")) graphs.onclick = () => graphs.classList.toggle("full");
)";

std::vector<std::string> linesOf(const std::string& text) {
    std::vector<std::string> lines;
    std::istringstream stream(text);
    for (std::string line; std::getline(stream, line);)
        lines.push_back(line);
    return lines;
}

std::string unindented(const std::string& line) {
    return line.substr(std::min(line.find_first_not_of(' '), line.size()));
}

/// Marks the lines that `earlier` lacks, if there is one.
std::string listing(const std::string& text, const std::string& earlier = {}) {
    std::set<std::string> known;
    for (const std::string& line : linesOf(earlier))
        known.insert(unindented(line));
    std::string html = "<pre>";
    for (const std::string& line : linesOf(text)) {
        const bool isNew = !known.empty() && !known.contains(unindented(line));
        html += (isNew ? "<mark>" + escapeMarkup(line) + "</mark>" : escapeMarkup(line)) + '\n';
    }
    return html + "</pre>";
}

std::string stepHtml(const Step& step, const std::string& earlierNest) {
    const std::string note = escapeMarkup(step.note);
    if (!step.applied)
        return fmt::format("<p>It changes nothing: {}.</p>", note);
    const std::string svg = svgOf(step.dot);
    return fmt::format(R"(<p>{}{}</p><div class="graphs" title="Click for full size">{}</div><h3>Loop nest</h3>{})",
                       note.empty() ? "" : note + ". ",
                       earlierNest.empty() ? "" : "What changed is <mark>yellow</mark>.", svg.substr(svg.find("<svg")),
                       listing(step.loopNest, earlierNest));
}

std::string tilesHtml(const Program& program, const CompileOptions& options,
                      const std::function<HostArguments()>& inputs, std::vector<std::string>& warnings) {
    try {
        return drawTiles(mapTiles(program, options, inputs()));
    } catch (const Error& error) {
        warnings.push_back(fmt::format("the page has no picture of the tiles: {}", error.what()));
        return "<p>There is no plan to draw.</p>" + listing(error.what());
    }
}

} // namespace

ExplanationPage pageFor(const Program& program, const CompileOptions& options, const std::string& explanation,
                        const std::function<HostArguments()>& inputs) {
    ExplanationPage page;
    std::string links;
    std::string sections;
    const auto add = [&](const std::string& id, const std::string& title, const std::string& html, bool idle = false) {
        links += fmt::format(R"(<a href="#{}"{}>{}</a>)", id, idle ? R"( class="idle")" : "", title);
        sections += fmt::format("<section id=\"{}\"><h2>{}</h2>{}</section>\n", id, title, html);
    };
    add("decisions", "Decisions", listing(explanation));
    add("tiles", "Tiles", tilesHtml(program, options, inputs, page.warnings));
    add("source", "Source", listing(generate(program.ir(), options, Coverage::Dense).source));
    links += "<b>Transforms (← →)</b>";
    std::string earlierNest;
    for (const Step& step : trace(program.ir(), options)) {
        add(step.transform, step.transform, stepHtml(step, earlierNest), !step.applied);
        earlierNest = step.loopNest;
    }
    page.html =
        fmt::format("<!DOCTYPE html>\n<html lang=\"en\"><meta charset=\"utf-8\"><title>{0}</title><style>{1}</style>\n"
                    "<nav><b>{0}</b>{2}</nav>\n<main>{3}</main>\n<script>{4}</script></html>\n",
                    escapeMarkup(program.name() + ", " + describe(options.target)), style, links, sections, script);
    return page;
}

} // namespace tileroll
