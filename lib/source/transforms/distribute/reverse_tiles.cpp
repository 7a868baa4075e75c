#include "transforms/distribute.hpp"

#include "transforms/distribute/tile_numbering.hpp"

#include <algorithm>

namespace tileroll {
namespace {

bool onlyStreams(const KernelGraph& graph, const Path& path) {
    return graph.control.all<op::Fold>(path.top).empty() && tilesOf(graph, path).time() <= Time::Plan;
}

class ReverseTiles : public SiteTransform<int> {
public:
    ReverseTiles()
        : SiteTransform("reverse_tiles", Need::Optimising, "sections that read an input again",
                        {.needs = {Property::Tiled}, .precedes = {Property::Distributed}}) {}

private:
    std::vector<int> find(const KernelGraph& graph) const override {
        std::vector<int> found;
        // A CPU loses more than it gains, since its prefetcher must start again at every tile.
        if (graph.machine.prefetches() || graph.schedule.tileOrder != TileOrder::Default)
            return found;
        for (int section = 0; section < int(graph.sections.size()); ++section) {
            const auto suits = [&](const Path& path) { return path.section != section || onlyStreams(graph, path); };
            if (graph.sections[section].rereads && std::ranges::all_of(graph.paths, suits))
                found.push_back(section);
        }
        return found;
    }

    void change(KernelGraph& graph, const int& section) const override { graph.sections[section].backwards = true; }
};

} // namespace

std::unique_ptr<Transform> makeReverseTiles() {
    return std::make_unique<ReverseTiles>();
}

} // namespace tileroll
