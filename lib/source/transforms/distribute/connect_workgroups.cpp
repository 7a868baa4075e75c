#include "transforms/distribute.hpp"

#include "transforms/distribute/tile_numbering.hpp"

namespace tileroll {
namespace {

class ConnectWorkgroups : public Transform {
public:
    std::string name() const override { return "connect_workgroups"; }
    Contract contract() const override { return {.needs = {Property::Tiled}, .establishes = {Property::Distributed}}; }
    bool isOptimising() const override { return false; }

    Outcome stage(const KernelGraph& graph) override {
        if (graph.loopingWorkgroup)
            return {true, "workgroups loop over the tiles"};
        return {!graph.tiles, graph.tiles ? "nothing dangles" : "a workgroup per tile"};
    }

    void commit(KernelGraph& graph) override {
        if (graph.loopingWorkgroup) {
            graph.coordinates.connect(PassThrough{}, {graph.workgroup}, {*graph.loopingWorkgroup});
            graph.loopingWorkgroup.reset();
            return;
        }
        graph.tiles = countTiles(graph);
        const DimensionId tile = graph.coordinates.add(Dimension::Kind::Linear, "tile", graph.tiles);
        graph.coordinates.connect(Affine{1, firstTile()}, {graph.workgroup}, {tile});
        TileDispatch dispatch = dispatchTiles(graph, tile);
        dispatch.setUp.push_back(nameIndex(graph, tile));
        dispatch.setUp.insert(dispatch.setUp.end(), dispatch.perTile.begin(), dispatch.perTile.end());
        graph.control.setBody(ControlGraph::root(), dispatch.setUp);
    }
};

} // namespace

std::unique_ptr<Transform> makeConnectWorkgroups() {
    return std::make_unique<ConnectWorkgroups>();
}

} // namespace tileroll
