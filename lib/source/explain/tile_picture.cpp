#include "explain/tile_map.hpp"
#include "explain/wording.hpp"
#include "graph/dot.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace tileroll {
namespace {

constexpr int cell = 24;
constexpr std::int64_t mostColumns = 40;

std::string colourOf(std::int64_t workgroup) {
    // The golden angle keeps neighbours far apart in hue.
    return fmt::format("hsl({},65%,76%)", (workgroup % 360 * 137 + 205) % 360);
}

/// "M_tile 2, N_tile 0".
std::string positionOf(const ItemTiles& item, std::int64_t tile) {
    std::vector<std::string> parts;
    for (auto number = item.numbers.rbegin(); number != item.numbers.rend(); tile /= number++->second)
        parts.insert(parts.begin(), fmt::format("{} {}", number->first, tile % number->second));
    return escapeMarkup(fmt::to_string(fmt::join(parts, ", ")));
}

/// A tile that workgroups share has a stripe for each.
std::string cellOf(const ItemTiles& item, std::int64_t tile, std::int64_t x, std::int64_t y) {
    const std::vector<std::int64_t>& takers = item.takers[tile];
    std::string svg =
        fmt::format(R"svg(<g transform="translate({},{})"><title>{}: {}</title>)svg", x, y, positionOf(item, tile),
                    takers.empty() ? "any workgroup" : fmt::format("workgroup {}", fmt::join(takers, ", ")));
    const std::int64_t stripes = std::clamp<std::int64_t>(std::ssize(takers), 1, cell - 1);
    for (std::int64_t i = 0; i < stripes; ++i) {
        const std::int64_t left = i * (cell - 1) / stripes;
        svg += fmt::format(R"(<rect x="{}" width="{}" height="{}" fill="{}"/>)", left, cell - 1 - left, cell - 1,
                           takers.empty() ? "#e0e0e0" : colourOf(takers[i]));
    }
    return svg + fmt::format(R"(<text x="{}" y="{}">{}{}</text></g>)", cell / 2, cell * 2 / 3,
                             takers.empty() ? "?" : std::to_string(takers.front()), takers.size() > 1 ? "+" : "");
}

/// The last tile number runs across, and the others down. A row that is too long wraps.
std::string gridOf(const ItemTiles& item) {
    const std::int64_t cells = std::ssize(item.takers);
    const std::int64_t across = item.numbers.empty() ? 1 : item.numbers.back().second;
    const std::int64_t columns = std::min(across == 1 && cells > mostColumns ? cells : across, mostColumns);
    std::string svg =
        fmt::format(R"(<svg width="{}" height="{}">)", columns * cell, (cells + columns - 1) / columns * cell);
    for (std::int64_t i = 0; i < cells; ++i)
        svg += cellOf(item, i, i % columns * cell, i / columns * cell);
    return svg + "</svg>" + (cells < item.count ? fmt::format("<br>and {} more", item.count - cells) : "");
}

std::string figureOf(const ItemTiles& item) {
    std::string caption = "<b>" + escapeMarkup(item.caption) + "</b>";
    for (const std::string& tensor : item.tensors)
        caption += "<br>" + escapeMarkup(tensor);
    std::vector<std::string> counts;
    for (const auto& [name, count] : item.numbers)
        counts.push_back(fmt::format("{} {}", count, escapeMarkup(name)));
    return fmt::format("<figure><figcaption>{}<br>{}</figcaption>{}</figure>\n", caption, fmt::join(counts, " × "),
                       item.isUnplanned  ? "Only the device knows its sizes, and so its tiles."
                       : item.count == 0 ? "no tiles"
                                         : gridOf(item));
}

std::string_view ruleOf(Dealing dealing) {
    switch (dealing) {
    case Dealing::OneEach: return "one each";
    case Dealing::Runs: return "in turn, or in runs for a transposition or small tensors";
    case Dealing::Blocked: return "in blocked order";
    case Dealing::Dynamic: return "in dynamic order: after the first, a tile goes to whichever is free";
    default: return "in strided order";
    }
}

} // namespace

std::string drawTiles(const TileMap& map) {
    std::string html =
        fmt::format("<p>Each square is a tile, with the number of the workgroup that takes it, as planned "
                    "on {}. With a +, several share it: point at it for the list.</p>\n",
                    escapeMarkup(map.target));
    for (const LaunchTiles& launch : map.launches) {
        if (launch.tiles == 0) {
            html += fmt::format("<h3>{}</h3><p>It has no tiles at these sizes.</p>\n", escapeMarkup(launch.name));
            continue;
        }
        html += fmt::format("<h3>{}</h3><p>{} for {}, {}.</p>\n", escapeMarkup(launch.name),
                            counted(launch.tiles, launch.streamsK ? "Stream-K run" : "tile"),
                            counted(launch.workgroups, "workgroup"), ruleOf(launch.dealing));
        for (const ItemTiles& item : launch.items)
            html += figureOf(item);
        if (launch.itemsLeftOut > 0)
            html += fmt::format("<p>Items not drawn: {}.</p>\n", launch.itemsLeftOut);
    }
    return html;
}

} // namespace tileroll
