#include "transforms/product.hpp"

#include "analysis/queries.hpp"
#include "transforms/distribute/tile_numbering.hpp"
#include "transforms/product/product.hpp"

#include <algorithm>

namespace tileroll {
namespace {

using Kind = op::ForLoop::Kind;

// Runs end with their items, so a long list is balanced by more and shorter ones.
constexpr int runsPerWorkgroupInLongLists = 4;

class Streamer {
public:
    Streamer(KernelGraph& graph, Path& path)
        : graph_(graph), path_(path), product_(*path.product), perItem_(graph.sections[path.section].item.has_value()),
          // A tile with no depth still has an epilogue to run.
          steps_(max(graph.extentOf(product_.depthLoop), 1)), tiles_(tilesOf(graph, path)) {
        const Expr work = tiles_ * steps_;
        length_ = max(ceilDiv(perItem_ ? apply(Op::ItemSum, {work}) : work, wantedRuns()), 1);
        runs_ = ceilDiv(work, length_);
    }

    void run() {
        CoordinateGraph& coordinates = graph_.coordinates;
        const DimensionId run = coordinates.add(Dimension::Kind::MacroTileNumber, "run", runs_);
        const DimensionId tile = coordinates.add(Dimension::Kind::ForLoop, "tile_of_run", tiles_);
        graph_.control.prepend(path_.top, nameTileNumbers(graph_, path_, tile));
        path_.tileNumbers = {run};

        const Expr runStart = coordinates.variable(run) * length_;
        const Expr tileStart = coordinates.variable(tile) * steps_;
        auto& depthLoop = graph_.control.get<op::ForLoop>(product_.depthLoop);
        depthLoop.begin = max(runStart - tileStart, 0);
        depthLoop.end = min(depthLoop.end, runStart + length_ - tileStart);
        combineParts(coordinates.variable(run), floorDiv(tileStart, length_),
                     floorDiv(tileStart + steps_ - 1, length_));

        const OperationId tileLoop = graph_.addLoop(tile, Kind::Serial, graph_.control.body(path_.top));
        auto& loop = graph_.control.get<op::ForLoop>(tileLoop);
        loop.begin = floorDiv(runStart, steps_);
        loop.end = min(tiles_, ceilDiv(runStart + length_, steps_));
        graph_.control.setBody(path_.top, {tileLoop});
    }

private:
    Expr wantedRuns() const {
        const Expr items = perItem_ ? itemCount() : 1;
        return select(lessEqual(2 * items, workgroupLimit()), max(workgroupLimit() - items + 1, 1),
                      runsPerWorkgroupInLongLists * workgroupLimit());
    }

    StorageId temporary(Block& block, std::string name, Buffer::Role role, DataType type, const Expr& perRun) {
        const Expr size = select(graph_.condition & path_.chosen & less(1, runs_), runs_ * perRun, 0);
        const auto [storage, declare] = graph_.addTemporary(
            {.name = std::move(name), .role = role, .perItem = perItem_, .types = {type}, .shape = {{size}}});
        block.add(declare);
        return storage;
    }

    /// The tile is spread over the runs from `first` to `last`. A run starts one shared tile at most, which gets that
    /// run's counter and its second slot, and continues one at most, which gets its first.
    void combineParts(const Expr& run, const Expr& first, const Expr& last) {
        const Storage sums = graph_[product_.sums];
        const std::int64_t slotSize = sums.size * graph_.workgroupSize;
        const auto inParts = [&](const Expr& owner, const Expr& offset, int lanes) {
            return (2 * owner + select(equal(owner, first), 1, 0)) * slotSize +
                   offsetInWorkgroup(graph_, offset, lanes);
        };

        Block always(graph_);
        Block shared(graph_);
        Block lastToArrive(graph_);
        const StorageId finishes = always.declare("finishes", integer(DataType::I32, 1));
        const StorageId parts = temporary(shared, "tile_parts", Buffer::Role::Temporary, sums.type, 2 * slotSize);
        const StorageId arrivals = temporary(shared, "arrivals", Buffer::Role::ZeroedTemporary, DataType::I64, 1);
        forEachSum(graph_, shared, product_, [&](Block& body, const Expr& offset, int lanes) {
            body.store(parts, loadLanes(graph_, body, product_.sums, offset, lanes), inParts(run, offset, lanes));
        });
        const Expr isLast = equal(takeTicket(graph_, shared, arrivals, first), last - first);
        shared.store(finishes, cast(DataType::I32, isLast));

        lastToArrive.store(arrivals, zero(DataType::I64), first).place.guard = isFirstWorkitem(graph_);
        lastToArrive.add(Cloner(graph_)(product_.zeroing));
        repeat(graph_, lastToArrive, "part", runs_, Kind::Serial, [&](Block& ofPart, const Expr& part) {
            forEachSum(graph_, ofPart, product_, [&](Block& body, const Expr& offset, int lanes) {
                const Expr soFar = loadLanes(graph_, body, product_.sums, offset, lanes);
                body.store(product_.sums,
                           soFar + loadFromOthers(graph_, body, parts, inParts(first + part, offset, lanes), lanes),
                           offset);
            });
        }).end = last - first + 1;
        shared.add(op::Conditional{isLast}, lastToArrive);
        always.add(op::Conditional{less(first, last)}, shared);

        const std::vector<OperationId> body = graph_.control.body(path_.top);
        Block epilogue(graph_);
        std::for_each(std::ranges::find(body, product_.depthLoop) + 1, body.end(),
                      [&](OperationId id) { epilogue.add(id); });
        always.add(op::Conditional{apply(Op::NotEqual, {always.load(finishes), zero(DataType::I32)})}, epilogue);
        graph_.control.insertAfter(product_.depthLoop, always.operations());
    }

    KernelGraph& graph_;
    Path& path_;
    TiledProduct product_;
    bool perItem_;
    /// Of one tile.
    Expr steps_;
    Expr tiles_;
    /// The steps in a run, and the runs of an item.
    Expr length_;
    Expr runs_;
};

class StreamK : public SiteTransform<std::size_t> {
public:
    StreamK()
        : SiteTransform("stream_k", Need::Optimising, "products for which the schedule asks for it",
                        {.needs = {Property::Tiled}, .precedes = {Property::Distributed}}) {}

private:
    std::vector<std::size_t> find(const KernelGraph& graph) const override {
        if (!graph.schedule.streamK || graph.tiles)
            return {};
        return pathsWhere(graph, [&](const Path& path) {
            const auto& product = path.product;
            // The plan cannot cut what it cannot measure.
            return product && (tilesOf(graph, path) * graph.extentOf(product->depthLoop)).time() <= Time::Plan;
        });
    }

    void change(KernelGraph& graph, const std::size_t& site) const override {
        Streamer(graph, graph.paths[site]).run();
    }
};

} // namespace

std::unique_ptr<Transform> makeStreamK() {
    return std::make_unique<StreamK>();
}

} // namespace tileroll
