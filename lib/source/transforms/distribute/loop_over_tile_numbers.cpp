#include "transforms/distribute.hpp"

#include "transforms/block.hpp"
#include "transforms/distribute/tile_numbering.hpp"
#include "transforms/product/product.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace tileroll {
namespace {

/// Equal shares of the tiles end at unequal times, above all where tiles wait at barriers. With smaller shares, the
/// hardware starts the next wherever one ends. That is free for single tensors, but in a list each workgroup must
/// search for its first item. On the CPU, a thread that is held up takes fewer.
int oversubscriptionOf(const KernelGraph& graph) {
    const Machine::Costs& costs = graph.machine.costs;
    if (graph.schedule.tileOrder != TileOrder::Default || dependsOn(graph.tiles, workgroupLimit()) ||
        multipliesTiles(graph))
        return 1;
    if (std::ranges::none_of(graph.sections, [](const SectionHeader& section) { return section.item.has_value(); }))
        return costs.sharesOfTensors;
    const bool waits = std::ranges::any_of(graph.paths, &Path::transposes) || !graph.control.all<op::Fold>().empty();
    return waits ? costs.sharesOfWaitingLists : costs.sharesOfLists;
}

class LoopOverTileNumbers : public Transform {
public:
    LoopOverTileNumbers(std::string topLoop, std::vector<std::string> axes)
        : topLoop_(std::move(topLoop)), axes_(std::move(axes)) {}

    std::string name() const override { return "loop_over_tile_numbers"; }
    Contract contract() const override { return {.needs = {Property::Tiled}}; }

    Outcome stage(const KernelGraph& graph) override {
        if (graph.tiles)
            return {false, "no tile numbers dangle"};
        if (!graph.schedule.persistent)
            return {false, "the schedule asks for a workgroup per tile"};
        topLoops_.clear();
        std::size_t numbers = 0;
        for (const Path& path : graph.paths) {
            const std::vector<OperationId> loops = graph.control.all<op::ForLoop>(path.root);
            const auto top = std::ranges::find(
                loops, topLoop_, [&](OperationId loop) { return graph.control.get<op::ForLoop>(loop).name; });
            if (top == loops.end())
                return {false,
                        fmt::format("path {} has no loop named \"{}\", so its workgroups will not persist", path.name,
                                    topLoop_),
                        true};
            topLoops_.push_back(*top);
            numbers += std::ranges::count_if(path.tileNumbers, [&](DimensionId n) { return isGiven(graph, n); });
        }
        return {axes_.empty() || numbers > 0, fmt::format("dangling tile numbers: {}", numbers)};
    }

    void commit(KernelGraph& graph) override {
        if (axes_.empty())
            loopOverAll(graph);
        else
            loopOverGiven(graph);
    }

private:
    bool isGiven(const KernelGraph& graph, DimensionId number) const {
        return axes_.empty() || std::ranges::count(axes_, graph.coordinates[number].name) > 0;
    }

    void loopOverGiven(KernelGraph& graph) const {
        for (std::size_t i = 0; i < graph.paths.size(); ++i) {
            Path& path = graph.paths[i];
            for (const DimensionId number : path.tileNumbers) {
                if (!isGiven(graph, number))
                    continue;
                const OperationId loop = graph.addLoop(number, op::ForLoop::Kind::Serial);
                graph.control.setBody(loop, graph.control.body(topLoops_[i]));
                graph.control.setBody(topLoops_[i], {loop});
            }
            std::erase_if(path.tileNumbers, [&](DimensionId number) { return isGiven(graph, number); });
        }
    }

    static void loopOverAll(KernelGraph& graph) {
        graph.tiles = countTiles(graph);
        graph.persistent = true;
        graph.oversubscription = oversubscriptionOf(graph);
        const Dealing dealing = dealingOf(graph);
        graph.loopingWorkgroup = graph.coordinates.add(Dimension::Kind::Linear, "worker", graph.workgroups);
        const DimensionId tile = graph.coordinates.add(Dimension::Kind::Linear, "tile", graph.tiles);
        const TileDispatch dispatch = dispatchTiles(graph, tile);

        Block kernel(graph);
        for (const OperationId operation : dispatch.setUp)
            kernel.add(operation);
        if (dealing == Dealing::Dynamic)
            addDynamicLoop(graph, tile, dispatch.perTile, kernel);
        else
            kernel.add(staticLoop(graph, dealing, tile, dispatch.perTile));
        graph.control.setBody(ControlGraph::root(), kernel.operations());
    }

    static OperationId staticLoop(KernelGraph& graph, Dealing dealing, DimensionId tile,
                                  const std::vector<OperationId>& body) {
        const DimensionId turn =
            graph.coordinates.add(Dimension::Kind::ForLoop, "tiles", ceilDiv(graph.tiles, graph.workgroups));
        std::vector operands{turn, *graph.loopingWorkgroup};
        if (dealing == Dealing::Blocked)
            std::swap(operands[0], operands[1]);
        graph.coordinates.connect(Flatten{}, operands, {tile});
        const OperationId loop = graph.addLoop(turn, op::ForLoop::Kind::Serial, body);
        graph.mapper.tie(loop, Mapper::Role::Until, tile);
        return loop;
    }

    /// A workgroup starts on the tile of its own number, and draws a ticket after each tile.
    static void addDynamicLoop(KernelGraph& graph, DimensionId tile, const std::vector<OperationId>& work,
                               Block& kernel) {
        const auto [counter, declare] = graph.addTemporary(
            {.name = "tiles_done", .role = Buffer::Role::ZeroedTemporary, .types = {DataType::I64}, .shape = {{1}}});
        kernel.add(declare);
        const StorageId next =
            kernel.declare("next_tile", cast(DataType::I64, graph.coordinates.variable(*graph.loopingWorkgroup)));

        Block body(graph);
        const Expr drawn = cast(Type::index(), body.load(next));
        body.add(op::Leave{lessEqual(graph.tiles, drawn)});
        graph.coordinates.connect(Lookup{drawn}, {}, {tile});
        body.add(nameIndex(graph, tile));
        for (const OperationId operation : work)
            body.add(operation);
        const Expr ticket = takeTicket(graph, body, counter, 0);
        body.store(next, cast(DataType::I64, ticket + graph.workgroups));
        // There are as many tickets as tiles, so whoever draws the last can reset the counter for the next launch.
        body.store(counter, zero(DataType::I64)).place.guard = equal(ticket, graph.tiles - 1) & isFirstWorkitem(graph);
        kernel.add(graph.addLoop(graph.coordinates.add(Dimension::Kind::ForLoop, "tiles"), op::ForLoop::Kind::Serial,
                                 body.operations()));
    }

    std::string topLoop_;
    std::vector<std::string> axes_;
    std::vector<OperationId> topLoops_;
};

} // namespace

std::unique_ptr<Transform> makeLoopOverTileNumbers(std::string topLoop, std::vector<std::string> axes) {
    return std::make_unique<LoopOverTileNumbers>(std::move(topLoop), std::move(axes));
}

} // namespace tileroll
