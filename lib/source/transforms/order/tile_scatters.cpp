#include "transforms/order.hpp"

#include "analysis/queries.hpp"
#include "transforms/block.hpp"
#include "transforms/distribute/tile_numbering.hpp"
#include "transforms/tiling/tile_sizes.hpp"

#include <tileroll/unstable/loops.hpp>

#include <algorithm>
#include <optional>
#include <unordered_set>

namespace tileroll {
namespace {

using Kind = op::ForLoop::Kind;

// Every owner reads all the indices, so it needs enough to do for those that are its own.
constexpr int leastCpuWorkPerOwner = 16;
constexpr int mostGpuOwners = 1024;
constexpr int cpuBlockBytes = 16384;
constexpr int updatesAhead = 32;

class ScatterTiler {
public:
    ScatterTiler(KernelGraph& graph, Path& path)
        : graph_(graph), path_(path), independent_(sectionLoops(graph, path)), inOrder_(passNests(graph, path).front()),
          id_(graph.control.all<op::Update>(path.top).front()), update_(graph.control.get<op::Update>(id_)) {}

    void run() {
        const bool isExact = !isFloat(update_.value.type().element);
        if (graph_.machine.hasWorkitems && update_.kind == ReduceKind::Sum && (isExact || graph_.schedule.atomics))
            addAtomically();
        else
            giveToOwners();
        path_.orderedBy = "a scatter";
        path_.tiled = true;
    }

private:
    OperationId inPlaceOfUpdate(Operation operation) {
        const OperationId id = graph_.control.add(std::move(operation));
        for (const Mapper::Tie& tie : graph_.mapper.ties(id_))
            graph_.mapper.tie(id, tie.role, tie.dimension);
        return id;
    }

    /// The innermost independent loop, if the target is contiguous along it.
    std::optional<OperationId> findColumns() const {
        const std::vector<AccessPattern> accesses = accessesIn(graph_, inOrder_.back());
        const bool isContiguous = accesses.back().isContiguousAlong(graph_.variableOf(independent_.back()));
        return isContiguous ? std::optional(independent_.back()) : std::nullopt;
    }

    void addAtomically() {
        std::vector<OperationId> loops = independent_;
        loops.insert(loops.end() - (findColumns() ? 1 : 0), inOrder_.begin(), inOrder_.end());
        graph_.control.replace(id_, {inPlaceOfUpdate(op::Atomic{{}, update_.place, update_.value})});
        reorder(graph_, loops);
        const OperationId all = fuse(graph_, loops);
        setKind(graph_, all, Kind::Parallel);
        constexpr int perWorkitem = 4;
        splitIntoTiles(graph_, path_, all, scheduledTile(graph_, std::int64_t{perWorkitem} * graph_.workgroupSize));
        path_.notes.emplace_back("adds atomically");
    }

    /// The loads that are the same in every column. Nothing unless those give the row.
    std::optional<std::vector<OperationId>> loadsOfRow(OperationId columns) const {
        IndexWalker walker(graph_.coordinates);
        std::unordered_set<Expr> varying{graph_.variableOf(columns)};
        const auto varies = [&](const Expr& e) {
            return std::ranges::any_of(variablesOf(walker.resolve(e)),
                                       [&](const Expr& v) { return varying.contains(v); });
        };
        std::vector<OperationId> loads;
        for (const OperationId id : graph_.control.all<op::Load>(inOrder_.back())) {
            const auto& load = graph_.control.get<op::Load>(id);
            const DimensionId address = *graph_.mapper.find(id, Mapper::Role::Address);
            if (varies(walker.index(address)) || varies(walker.guard(address)) || varies(load.place.guard))
                varying.insert(load.result);
            else
                loads.push_back(id);
        }
        return update_.row && !varies(update_.row) ? std::optional(loads) : std::nullopt;
    }

    void giveToOwners() {
        const std::optional<OperationId> columns = findColumns();
        const auto rowLoads = columns ? loadsOfRow(*columns) : std::nullopt;
        const Expr held = graph_.local(graph_[update_.place.storage].name, update_.value.type());
        graph_.control.replace(id_,
                               {inPlaceOfUpdate(op::Load{held, update_.place}),
                                inPlaceOfUpdate(op::Store{combine(update_.kind, held, update_.value), update_.place})});
        Expr work = atLargestSizes(lengthOf(graph_, inOrder_));
        if (!columns && graph_.machine.prefetches())
            prefetchTargets();
        if (columns && (rowLoads || !graph_.machine.hasWorkitems))
            work = work * cutColumns(*columns, rowLoads);
        const Expr perCpuTile =
            max(floorDiv(scheduledTile(graph_, graph_.machine.costs.tileElements), max(work, 1)), 1);
        splitIntoTiles(graph_, path_, fuse(graph_, independent_),
                       graph_.machine.hasWorkitems ? graph_.workgroupSize : perCpuTile);
        path_.notes.emplace_back("each element has one owner, which takes the indices in order");
    }

    /// The hardware cannot foresee where the indices lead, so a large target would cost a whole wait for each.
    void prefetchTargets() {
        const OperationId loop = inOrder_.back();
        Expr bytes = sizeOf(update_.value.type().element);
        for (const Axis& along : graph_.buffers[graph_[update_.place.storage].buffer].shape)
            bytes = bytes * atLargestSizes(along.size);
        const Expr isLarge = less(graph_.machine.ownCacheBytes * atLargestSizes(lengthOf(graph_, independent_)), bytes);
        if (isLarge.isFalse())
            return;
        const OperationId plain = Cloner(graph_)(loop);
        graph_.control.insertBefore(graph_.control.wrap(loop, op::Conditional{isLarge}),
                                    {graph_.control.add(op::Conditional{logicalNot(isLarge)}, {plain})});

        Cloner cloner(graph_);
        const DimensionId axis = graph_.dimensionOf(loop);
        cloner.rename(axis, positionAlong(graph_, axis, graph_.variableOf(loop) + updatesAhead));
        // The last load is the target's own.
        const std::vector<OperationId> loads = graph_.control.all<op::Load>(loop);
        std::vector<OperationId> ahead;
        for (const OperationId load : std::span(loads).first(loads.size() - 1))
            ahead.push_back(cloner(load));
        const DimensionId address = *graph_.mapper.find(loads.back(), Mapper::Role::Address);
        const Expr offset = cloner(IndexWalker(graph_.coordinates).index(address));
        ahead.push_back(graph_.control.add(op::Prefetch{{update_.place.storage, offset}}));
        graph_.control.insertBefore(loads.back(), ahead);
    }

    /// Moves a block of the columns inside the loops that keep their order, and gives its width.
    Expr cutColumns(OperationId columns, const std::optional<std::vector<OperationId>>& rowLoads) {
        const int lanes = rowLoads ? lanesFor(graph_, path_, columns, 2) : 1;
        const Expr width = atLargestSizes(graph_.extentOf(columns));
        const int block = graph_.machine.hasWorkitems ? lanes : cpuBlockBytes / sizeOf(update_.value.type().element);
        independent_.back() = split(graph_, columns, block, false, {"_block", "_in"}).outer;
        std::vector<OperationId> order = inOrder_;
        order.push_back(columns);
        reorder(graph_, order);
        setKind(graph_, columns, Kind::Serial);
        const OperationId vectors = splitOffLanes(graph_, path_, columns, lanes);
        if (rowLoads) {
            graph_.control.insertBefore(vectors, *rowLoads);
            shareRows(vectors, width);
        }
        return min(width, block);
    }

    /// Where the independent axes alone would leave the machine idle, gives each owner some of the rows.
    void shareRows(OperationId work, const Expr& width) {
        Expr tiles = atLargestSizes(lengthOf(graph_, independent_));
        if (graph_.sections[path_.section].item)
            tiles = apply(Op::ItemSum, {tiles});
        const Expr most = graph_.machine.hasWorkitems ? Expr(mostGpuOwners) : floorDiv(width, leastCpuWorkPerOwner);
        const Expr wanted = min(ceilDiv(workgroupLimit() * graph_.workgroupSize, max(tiles, 1)),
                                min(most, atLargestSizes(lengthOf(graph_, inOrder_))));
        const Expr owners = apply(Op::PowerOfTwoCeil, {wanted});
        const DimensionId owner = graph_.coordinates.add(Dimension::Kind::ForLoop, "owner", owners);
        const OperationId loop = graph_.addLoop(owner, Kind::Parallel);
        graph_.control.replace(independent_.back(), {loop});
        graph_.control.setBody(loop, {independent_.back()});
        independent_.insert(independent_.end() - 1, loop);
        const auto word = [](const Expr& index) { return cast(DataType::I32, index); };
        graph_.control.wrap(work, op::Conditional{equal(word(update_.row) & word(owners - 1),
                                                        word(graph_.coordinates.variable(owner)))});
    }

    KernelGraph& graph_;
    Path& path_;
    std::vector<OperationId> independent_;
    std::vector<OperationId> inOrder_;
    OperationId id_;
    op::Update update_;
};

class TileScatters : public SiteTransform<std::size_t> {
public:
    TileScatters()
        : SiteTransform("tile_scatters", Need::Required, "scatters that combine", {.precedes = {Property::Tiled}}) {}

private:
    std::vector<std::size_t> find(const KernelGraph& graph) const override {
        return pathsWhere(graph, [&](const Path& path) { return !graph.control.all<op::Update>(path.top).empty(); });
    }

    void change(KernelGraph& graph, const std::size_t& site) const override {
        ScatterTiler(graph, graph.paths[site]).run();
    }
};

} // namespace

std::unique_ptr<Transform> makeTileScatters() {
    return std::make_unique<TileScatters>();
}

} // namespace tileroll
