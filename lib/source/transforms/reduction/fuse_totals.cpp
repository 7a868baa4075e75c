#include "transforms/reduction.hpp"

#include "transforms/block.hpp"
#include "transforms/distribute/tile_numbering.hpp"
#include "transforms/reduction/fold_state.hpp"
#include "transforms/reduction/partial_results.hpp"
#include "transforms/reduction/shared_reads.hpp"

namespace tileroll {
namespace {

using Kind = op::ForLoop::Kind;

// A chunk is long enough to pay for its ticket, unless that would leave too few to fill the device.
constexpr int chunkElements = 32768;
constexpr int fewestChunks = 2048;

class Fuser {
public:
    Fuser(KernelGraph& graph, const Fusion& fusion)
        : graph_(graph), fusion_(fusion), guest_(graph.paths[fusion.guest]), host_(graph.paths[fusion.host]),
          cloner_(graph), whole_(graph), perTile_(graph), shared_(graph) {}

    void run() {
        divideItems();
        const DimensionId row = graph_.coordinates.add(Dimension::Kind::Linear, "row", 1);
        graph_.coordinates.connect(Formula{0}, {}, {row});
        const std::vector<DimensionId> chunkNumbers{graph_.coordinates.add(
            Dimension::Kind::MacroTileNumber, "chunk", ceilDiv(tilesOf(graph_, host_), tilesPerChunk_))};
        startTile(chunkNumbers.front());
        for (const OperationId reduce : graph_.control.all<op::Fold>(guest_.top))
            addTotal(graph_.control.get<op::Fold>(reduce));
        graph_.control.setBody(tiles_, perTile_.operations());
        whole_.add(tiles_);

        const DimensionId once = graph_.coordinates.add(Dimension::Kind::ForLoop, "workitems", 1);
        const OperationId sharing = whole_.add(graph_.addLoop(once, Kind::Serial, shared_.operations()));
        graph_.control.get<op::ForLoop>(sharing).reduces = true;
        addEpilogue(row);
        graph_.control.setBody(host_.top, whole_.operations());
        host_.tileNumbers = chunkNumbers;
        combinePartialResults(graph_, host_, {sharing, chunkNumbers, row, {}, row, graph_.workitem});
    }

private:
    void divideItems() {
        host_.assume(guest_.assumes & less(0, tilesOf(graph_, host_)));
        for (Path& path : graph_.paths)
            if (path.section == guest_.section) {
                path.assume(logicalNot(host_.chosen));
                path.notes.push_back("only what section " + graph_.sections[host_.section].name + "'s " + host_.name +
                                     " path does not take");
            }
        host_.notes.push_back("also reduces for section " + graph_.sections[guest_.section].name);
    }

    Expr chooseTilesPerChunk() const {
        Expr elements = 1;
        for (const OperationId loop : fusion_.nest)
            elements = elements * graph_.extentOf(loop);
        const Expr tiles = tilesOf(graph_, host_);
        const Expr all = graph_.sections[host_.section].item ? apply(Op::ItemSum, {tiles}) : tiles;
        return max(min(floorDiv(all, fewestChunks), floorDiv(chunkElements, elements)), 1);
    }

    /// Makes the loop over a chunk's tiles, whose body begins as the host's.
    void startTile(DimensionId chunk) {
        CoordinateGraph& coordinates = graph_.coordinates;
        const Expr count = tilesOf(graph_, host_);
        const DimensionId turn = coordinates.add(Dimension::Kind::ForLoop, "tile_in_chunk", tilesPerChunk_);
        const DimensionId tile = coordinates.add(Dimension::Kind::Linear, "tile_in_item", count);
        coordinates.connect(Flatten{true}, {chunk, turn}, {tile});
        tiles_ = graph_.addLoop(turn, Kind::Serial);
        graph_.control.get<op::ForLoop>(tiles_).end =
            min(tilesPerChunk_, count - coordinates.variable(chunk) * tilesPerChunk_);
        perTile_.add(nameIndex(graph_, tile));
        for (const OperationId operation : nameTileNumbers(graph_, host_, tile))
            perTile_.add(operation);
        for (const OperationId operation : graph_.control.body(host_.top))
            perTile_.add(operation);
        for (const OperationId loop : fusion_.nest)
            graph_.control.get<op::ForLoop>(loop).reduces = true;
    }

    /// A work-item folds each tile to one value before the next, so that it does not hold a vector all along.
    void addTotal(const op::Fold& original) {
        op::Fold ofTile{renamedState(graph_, original.results, "_tile"), original.kind, original.init};
        for (const Expr& term : original.terms)
            ofTile.terms.push_back(substitute(term, fusion_.renaming));
        const OperationId id = graph_.control.add(ofTile);
        graph_.mapper.tie(id, Mapper::Role::Within, fusion_.axes);
        graph_.control.insertAfter(graph_.control.body(fusion_.nest.back()).back(), {id});

        const StateStorage soFar(whole_, original.results, "_so_far");
        soFar.store(whole_, original.init);
        soFar.store(perTile_, ruleOf(original.kind).merge(soFar.load(perTile_), ofTile.results));

        const FoldState results = renamedState(graph_, original.results, "");
        shared_.add(op::Fold{.results = results,
                             .kind = original.kind,
                             .init = original.init,
                             .terms = soFar.load(shared_),
                             .merges = true,
                             .workitems = graph_.workgroupSize});
        for (std::size_t part = 0; part < results.size(); ++part)
            cloner_.rename(original.results[part], results[part]);
    }

    /// Copies what follows the guest's pass, and the declarations of its tensors.
    void addEpilogue(DimensionId row) {
        for (const OperationId loop : sectionLoops(graph_, guest_))
            cloner_.rename(graph_.dimensionOf(loop), row);
        if (const auto item = graph_.sections[guest_.section].item)
            cloner_.rename(*item, *graph_.sections[host_.section].item);
        for (const OperationId id : graph_.control.body(guest_.root))
            if (id != guest_.top)
                graph_.control.insertBefore(host_.top, {cloner_(id)});
        for (const OperationId id : graph_.control.body(*graph_.control.parent(fusion_.pass.front()))) {
            if (id == fusion_.pass.front())
                continue;
            if (auto* store = std::get_if<op::Store>(&graph_.control[whole_.add(cloner_(id))]))
                store->place.guard = store->place.guard & isFirstWorkitem(graph_);
        }
    }

    KernelGraph& graph_;
    const Fusion& fusion_;
    Path& guest_;
    Path& host_;
    Cloner cloner_;
    Expr tilesPerChunk_ = chooseTilesPerChunk();
    OperationId tiles_{};
    /// The host's new work; that for each of its tiles; and the totals over its work-items.
    Block whole_;
    Block perTile_;
    Block shared_;
};

class FuseTotals : public SiteTransform<Fusion> {
public:
    FuseTotals()
        : SiteTransform("fuse_totals", Need::Optimising, "totals of what another section reads",
                        {.precedes = {Property::ReductionsTiled, Property::Tiled}}) {}

private:
    std::vector<Fusion> find(const KernelGraph& graph) const override {
        return graph.machine.hasWorkitems ? findFusions(graph) : std::vector<Fusion>();
    }

    void change(KernelGraph& graph, const Fusion& fusion) const override { Fuser(graph, fusion).run(); }
};

} // namespace

std::unique_ptr<Transform> makeFuseTotals() {
    return std::make_unique<FuseTotals>();
}

} // namespace tileroll
