#include "analysis/queries.hpp"
#include "transforms/attention.hpp"
#include "transforms/attention/attention_tile.hpp"

namespace tileroll {
namespace {

class TileAttention : public SiteTransform<std::size_t> {
public:
    TileAttention()
        : SiteTransform("tile_attention", Need::Optimising, "paths that fold products along the keys",
                        {.precedes = {Property::Tiled}, .establishes = {Property::AttentionTiled}}) {}

private:
    std::vector<std::size_t> find(const KernelGraph& graph) const override {
        return pathsWhere(graph, [&](const Path& path) { return isAttention(graph, path); });
    }

    void change(KernelGraph& graph, const std::size_t& site) const override {
        Path& path = graph.paths[site];
        const AttentionNest nest(graph, path);
        const Block tile =
            (graph.machine.hasWorkitems ? attentionForWaves : attentionForVectors)(graph, path, nest)->build();
        graph.control.setBody(path.top, tile.operations());
        path.tiled = path.attends = true;
    }
};

} // namespace

std::unique_ptr<Transform> makeTileAttention() {
    return std::make_unique<TileAttention>();
}
} // namespace tileroll
