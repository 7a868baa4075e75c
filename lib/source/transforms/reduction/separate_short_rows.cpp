#include "transforms/reduction.hpp"

#include "analysis/queries.hpp"
#include "transforms/reduction/rows.hpp"
#include "transforms/tiling/tile_sizes.hpp"

#include <algorithm>

namespace tileroll {
namespace {

struct ShortRows {
    std::size_t path;
    Path::Rows rows;
    /// Tiling may assume more.
    Expr holds;
};

/// Whether it is the first of its section or size class, no directive steers it, and the plan knows all its lengths.
bool canSpecialise(const KernelGraph& graph, std::size_t index) {
    const Path& path = graph.paths[index];
    const bool isFirst = index == 0 || graph.paths[index - 1].section != path.section ||
                         graph.paths[index - 1].sizeClass != path.sizeClass;
    const auto isPlanned = [&](OperationId loop) { return graph.extentOf(loop).time() <= Time::Plan; };
    return isFirst && path.useVectors && !graph.sections[path.section].steered &&
           std::ranges::all_of(graph.control.all<op::ForLoop>(path.top), isPlanned);
}

/// Plan time. A constant where there is nothing to choose between.
Expr whereFewRegisters(const KernelGraph& graph, const Path& path) {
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
    // A launch of single passes that has a condition is the form for long rows.
    if (passes.size() == 1 && passes.front().size() == 1 &&
        (lengthOf(graph, rows) == Expr(1) || !graph.condition.isTrue()))
        return boolean(false);
    Expr areShort = boolean(true);
    for (const std::vector<OperationId>& pass : passes)
        areShort = areShort & fills(pass.back(), mostRegisters);
    return areShort;
}

std::optional<ShortRows> findShortRows(const KernelGraph& graph, std::size_t index) {
    const Path& path = graph.paths[index];
    if (graph.machine.rereadsCheaply) {
        const Expr holds = whereFewRegisters(graph, path);
        return holds.time() == Time::Plan ? std::optional(ShortRows{index, Path::Rows::Short, holds}) : std::nullopt;
    }
    if (graph.willHave(Property::LoadsReused) && passNests(graph, path).size() > 1 && !runsAcrossRows(graph, path))
        return ShortRows{index, Path::Rows::InRegisters, boolean(true)};
    return std::nullopt;
}

class SeparateShortRows : public SiteTransform<ShortRows> {
public:
    SeparateShortRows()
        : SiteTransform("separate_short_rows", Need::Optimising, "paths whose rows may be short",
                        {.precedes = {Property::ReductionsTiled, Property::Tiled}}) {}

private:
    std::vector<ShortRows> find(const KernelGraph& graph) const override {
        std::vector<ShortRows> found;
        for (const std::size_t path : reducingPaths(graph))
            if (const auto site = canSpecialise(graph, path) ? findShortRows(graph, path) : std::nullopt)
                found.push_back(*site);
        return found;
    }

    void change(KernelGraph& graph, const ShortRows& site) const override {
        Path copy = graph.paths[site.path];
        copy.name = "short";
        copy.mayAssume = true;
        copy.rows = site.rows;
        copy.assume(site.holds);
        Variable chosen = *copy.chosen.asVariable();
        chosen.name = "takes_" + copy.name;
        copy.chosen = variable(chosen);
        Cloner cloner(graph);
        copy.root = cloner(copy.root);
        copy.top = cloner.copyOf(copy.top);
        graph.control.get<op::Conditional>(copy.root).condition = copy.chosen;
        graph.control.insertBefore(graph.paths[site.path].root, {copy.root});
        graph.paths.insert(graph.paths.begin() + std::ptrdiff_t(site.path), std::move(copy));
    }
};

} // namespace

std::unique_ptr<Transform> makeSeparateShortRows() {
    return std::make_unique<SeparateShortRows>();
}

} // namespace tileroll
