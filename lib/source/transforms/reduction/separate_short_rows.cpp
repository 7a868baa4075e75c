#include "transforms/reduction.hpp"

#include "analysis/queries.hpp"
#include "transforms/reduction/rows.hpp"
#include "transforms/tiling/tile_sizes.hpp"

#include <algorithm>

namespace tileroll {
namespace {

struct ShortRows {
    std::size_t path;
    Expr areShort;
    Expr areTiny;
};

/// Plan time. A constant where there is nothing to choose between.
Expr whereShort(const KernelGraph& graph, const Path& path) {
    const std::vector<OperationId> rows = sectionLoops(graph, path);
    const auto fills = [&](OperationId loop, int registers) {
        const int lanes = lanesFor(graph, path, loop);
        return lanes > 1 ? lessEqual(graph.extentOf(loop), registers * lanes) : boolean(false);
    };
    // Across rows, each further vector is another walk down the columns.
    if (runsAcrossRows(graph, path))
        return fills(rows.back(), 1);

    constexpr int mostRegisters = 6;
    const std::vector<std::vector<OperationId>> passes = passNests(graph, path);
    const bool hasOneRow = std::ranges::all_of(rows, [&](OperationId loop) { return graph.extentOf(loop) == Expr(1); });
    // A launch of single passes that has a condition is the form for long rows.
    if (passes.size() == 1 && passes.front().size() == 1 && (hasOneRow || !graph.condition.isTrue()))
        return boolean(false);
    Expr areShort = boolean(true);
    for (const std::vector<OperationId>& pass : passes)
        areShort = areShort & fills(pass.back(), mostRegisters);
    return areShort;
}

/// Where passes follow each other, a row of one vector is one long chain of steps that wait for each other.
Expr whereTiny(const KernelGraph& graph, const Path& path) {
    const std::vector<std::vector<OperationId>> passes = passNests(graph, path);
    const OperationId rows = sectionLoops(graph, path).back();
    if (passes.size() < 2 || runsAcrossRows(graph, path) || lanesFor(graph, path, rows) == 1)
        return boolean(false);
    Expr areTiny = lessEqual(tinyRowLanes, graph.extentOf(rows));
    for (const std::vector<OperationId>& pass : passes)
        areTiny = areTiny & lessEqual(lengthOf(graph, pass), longestTinyRow);
    return areTiny;
}

void tileWithRowsInLanes(KernelGraph& graph, Path& path) {
    constexpr int vectorsPerTile = 128;
    std::vector<OperationId> rows = sectionLoops(graph, path);
    rows.back() = splitOffLanes(graph, path, rows.back(), std::min(lanesFor(graph, path, rows.back()), tinyRowLanes));
    splitIntoTiles(graph, path, fuse(graph, rows), vectorsPerTile);
    path.tiled = true;
}

class SeparateShortRows : public SiteTransform<ShortRows> {
public:
    SeparateShortRows()
        : SiteTransform("separate_short_rows", Need::Optimising, "paths whose rows may be short",
                        {.precedes = {Property::ReductionsTiled, Property::Tiled}}) {}

private:
    std::vector<ShortRows> find(const KernelGraph& graph) const override {
        std::vector<ShortRows> found;
        if (graph.machine.hasWorkitems)
            return found;
        for (const std::size_t path : reducingPaths(graph)) {
            if (!canSpecialise(graph, path))
                continue;
            const ShortRows site{path, whereShort(graph, graph.paths[path]), whereTiny(graph, graph.paths[path])};
            if (site.areShort.time() == Time::Plan || !site.areTiny.isFalse())
                found.push_back(site);
        }
        return found;
    }

    void change(KernelGraph& graph, const ShortRows& site) const override {
        std::size_t general = site.path;
        if (!site.areTiny.isFalse()) {
            Path& path = specialise(graph, general++, "tiny");
            path.rows = Path::Rows::InLanes;
            path.assume(site.areTiny);
            tileWithRowsInLanes(graph, path);
        }
        if (site.areShort.time() == Time::Plan) {
            Path& path = specialise(graph, general, "short");
            path.assume(site.areShort);
            path.rows = Path::Rows::Short;
        }
    }
};

} // namespace

std::unique_ptr<Transform> makeSeparateShortRows() {
    return std::make_unique<SeparateShortRows>();
}

} // namespace tileroll
