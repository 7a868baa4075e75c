#include "transforms/order.hpp"

#include "analysis/queries.hpp"
#include "transforms/reduction/fold_state.hpp"
#include "transforms/reduction/rows.hpp"
#include "transforms/tiling/tile_sizes.hpp"
#include "transforms/vector/lane_layout.hpp"
#include "transforms/vector/lanes.hpp"

#include <tileroll/unstable/loops.hpp>

#include <algorithm>
#include <functional>
#include <numeric>
#include <optional>

namespace tileroll {
namespace {

using Kind = op::ForLoop::Kind;

FoldState castLike(FoldState state, const FoldState& like) {
    for (std::size_t part = 0; part < state.size(); ++part)
        state[part] = cast(like[part].type(), state[part]);
    return state;
}

FoldState identityOf(const op::Scan& scan) {
    return ruleOf(scan.kind).init(scan.terms.front().type().element);
}

/// The state that passes from one step along a row to the next.
class Carry {
public:
    Carry(KernelGraph& graph, Block& block, const op::Scan& scan)
        : kind_(scan.kind), like_(variablesFor(graph, scan)), storage_(block, like_, "_carry") {
        storage_.store(block, castLike(scan.starts, like_));
    }

    /// Gives the state as it was, and as it is with `terms`, in the types of those.
    std::pair<FoldState, FoldState> advance(Block& block, const FoldState& terms) const {
        const FoldState before = storage_.load(block);
        const FoldState after = ruleOf(kind_).merge(before, castLike(terms, like_));
        storage_.store(block, after);
        return {castLike(before, terms), castLike(after, terms)};
    }

private:
    static FoldState variablesFor(KernelGraph& graph, const op::Scan& scan) {
        const FoldState wide = ruleOf(scan.kind).rounds ? widenedState(scan.results) : scan.results;
        FoldState variables;
        for (const Expr& part : wide)
            variables.push_back(graph.local(scan.results[variables.size()].asVariable()->name, part.type()));
        return variables;
    }

    ReduceKind kind_;
    FoldState like_;
    StateStorage storage_;
};

class ScanTiler {
public:
    ScanTiler(KernelGraph& graph, Path& path)
        : graph_(graph), path_(path), rowLoops_(sectionLoops(graph, path)),
          loop_(passNests(graph, path).front().front()), scans_(graph.control.all<op::Scan>(loop_)),
          length_(atLargestSizes(graph.extentOf(loop_))) {}

    void run() {
        Block starts(graph_);
        for (const OperationId id : scans_)
            carries_.emplace_back(graph_, starts, graph_.control.get<op::Scan>(id));
        const bool acrossRows = runsAcrossRows(graph_, path_);
        lanes_ = lanesFor(graph_, path_, acrossRows ? rowLoops_.back() : loop_, acrossRows ? 4 : 1);
        graph_.control.insertBefore(loop_, starts.operations());
        if (acrossRows)
            giveLanesRows();
        else
            shareRows();
        path_.notes.emplace_back(acrossRows ? "scans an outer axis: each lane has a row"
                                            : "scans an inner axis: neighbours share a row");
        path_.orderedBy = "a scan";
        path_.tiled = true;
    }

private:
    Expr rowsPerCpuTile(int rowsAtOnce) const {
        return max(floorDiv(scheduledTile(graph_, graph_.machine.costs.tileElements), max(length_ * rowsAtOnce, 1)), 1);
    }

    void giveLanesRows() {
        for (std::size_t k = 0; k < scans_.size(); ++k) {
            const op::Scan scan = graph_.control.get<op::Scan>(scans_[k]);
            Block step(graph_);
            const FoldState state = carries_[k].advance(step, scan.terms).second;
            for (std::size_t part = 0; part < state.size(); ++part)
                step.add(op::Assign{scan.results[part], state[part]});
            graph_.control.replace(scans_[k], step.operations());
        }
        rowLoops_.back() = splitOffLanes(graph_, path_, rowLoops_.back(), lanes_, graph_.machine.vectorAlignment > 0);
        splitIntoTiles(graph_, path_, fuse(graph_, rowLoops_),
                       graph_.machine.hasWorkitems ? graph_.workgroupSize : rowsPerCpuTile(lanes_));
    }

    void shareRows() {
        const OperationId rows = fuse(graph_, rowLoops_);
        std::optional<DimensionId> row;
        if (graph_.machine.hasWorkitems) {
            CoordinateGraph& coordinates = graph_.coordinates;
            sharers_ = min(apply(Op::PowerOfTwoCeil, {ceilDiv(length_, lanes_)}), graph_.machine.waveSize);
            row = coordinates.add(Dimension::Kind::Linear, "row", max(floorDiv(graph_.workgroupSize, sharers_), 1));
            const DimensionId position = coordinates.add(Dimension::Kind::Linear, "position", sharers_);
            coordinates.connect(Tile{}, {graph_.workitem}, {*row, position});
            position_ = coordinates.variable(position);
        }
        Block steps(graph_);
        const std::string name = graph_.control.get<op::ForLoop>(loop_).name;
        repeat(graph_, steps, name + "_step", ceilDiv(graph_.extentOf(loop_), sharers_ * lanes_), Kind::Serial,
               [&](Block& body, const Expr& step) {
                   // One block, so that a step inside the row needs no guards at all.
                   repeat(graph_, body, "whole", 1, Kind::Unrolled,
                          [&](Block& whole, const Expr&) { addStep(whole, (step * sharers_ + position_) * lanes_); });
               });
        graph_.control.replace(loop_, steps.operations());
        if (row)
            bind(graph_, splitIntoTiles(graph_, path_, rows, Expr(graph_.coordinates[*row].extent)), *row);
        else
            splitIntoTiles(graph_, path_, rows, rowsPerCpuTile(1));
    }

    /// Copies the loop's loads for each lane from `first` on, and lets `finish` add to them.
    void overLanes(Block& block, const Expr& first,
                   const std::function<void(Block&, Cloner&, const Expr& lane)>& finish) {
        repeat(graph_, block, "lane", lanes_, Kind::Vectorised, [&](Block& body, const Expr& lane) {
            Cloner cloner(graph_);
            const DimensionId axis = graph_.dimensionOf(loop_);
            cloner.rename(axis, positionAlong(graph_, axis, first + lane));
            for (const OperationId load : graph_.control.all<op::Load>(loop_))
                body.add(cloner(load));
            finish(body, cloner, lane);
        });
    }

    // Lanes past the row's end hold anything, which reaches only later lanes.
    void addStep(Block& block, const Expr& first) {
        std::vector<op::Scan> scans;
        std::vector<StateStorage> states;
        for (const OperationId id : scans_)
            states.emplace_back(block, scans.emplace_back(graph_.control.get<op::Scan>(id)).results, "_lanes", lanes_);
        overLanes(block, first, [&](Block& body, Cloner& cloner, const Expr& lane) {
            for (std::size_t k = 0; k < scans.size(); ++k) {
                FoldState terms = scans[k].terms;
                for (Expr& term : terms)
                    term = cloner(term);
                states[k].store(body, terms, lane);
            }
        });
        std::vector<FoldState> before;
        for (std::size_t k = 0; k < scans.size(); ++k) {
            FoldState total = graph_.machine.permutesLanes && lanes_ > 1 ? scanByShifts(block, scans[k], states[k])
                                                                         : scanOneByOne(block, scans[k], states[k]);
            const FoldState neighbours = sharers_ == Expr(1) ? FoldState() : scanWorkitems(block, scans[k], total);
            const FoldState carried = carries_[k].advance(block, total).first;
            before.push_back(neighbours.empty() ? carried : ruleOf(scans[k].kind).merge(carried, neighbours));
        }
        overLanes(block, first, [&](Block& body, Cloner& cloner, const Expr& lane) {
            for (std::size_t k = 0; k < scans.size(); ++k) {
                const FoldState state = ruleOf(scans[k].kind).merge(before[k], states[k].load(body, lane));
                for (std::size_t part = 0; part < state.size(); ++part) {
                    const Expr result = graph_.local(scans[k].results[part].asVariable()->name, state[part].type());
                    body.add(op::Assign{result, state[part]});
                    cloner.rename(scans[k].results[part], result);
                }
            }
            for (const OperationId store : graph_.control.all<op::Store>(loop_))
                body.add(cloner(store));
        });
    }

    /// Each of these two leaves in every lane the state of the lanes up to it, and gives the last.
    FoldState scanOneByOne(Block& block, const op::Scan& scan, const StateStorage& states) {
        FoldState state = states.load(block, 0);
        for (int lane = 1; lane < lanes_; ++lane) {
            states.store(block, ruleOf(scan.kind).merge(state, states.load(block, lane)), lane);
            state = states.load(block, lane);
        }
        return state;
    }

    FoldState scanByShifts(Block& block, const op::Scan& scan, const StateStorage& states) {
        const FoldState identity = identityOf(scan), earlier = renamedState(graph_, scan.results, "");
        const FoldState merged = ruleOf(scan.kind).merge(earlier, scan.results);
        FoldState vectors;
        for (const StorageId part : states.parts())
            vectors.push_back(loadLanes(graph_, block, part, 0, lanes_));
        for (int distance = 1; distance < lanes_; distance *= 2) {
            std::vector<int> shifted(lanes_);
            std::iota(shifted.begin(), shifted.end(), lanes_ - distance);
            Lanes lanes(graph_.local("lane", Type::index()), lanes_);
            for (std::size_t part = 0; part < vectors.size(); ++part) {
                lanes.define(earlier[part], permuted(broadcast(identity[part], lanes_), vectors[part], shifted));
                lanes.define(scan.results[part], vectors[part]);
            }
            std::ranges::transform(merged, vectors.begin(), [&](const Expr& part) { return lanes.widen(part); });
        }
        states.store(block, vectors);
        return states.load(block, lanes_ - 1);
    }

    /// Gives the state of the row's earlier work-items in this step, and makes `total` that of them all.
    FoldState scanWorkitems(Block& block, const op::Scan& scan, FoldState& total) {
        const StateStorage earlier(block, scan.results, "_before"), all(block, scan.results, "_group");
        earlier.store(block, identityOf(scan));
        all.store(block, total);
        repeat(graph_, block, "doubling", apply(Op::Log2Ceil, {sharers_}), Kind::Serial,
               [&](Block& body, const Expr& step) {
                   const Expr mask = apply(Op::ShiftLeft, {integer(DataType::I32, 1), cast(DataType::I32, step)});
                   const Expr isFirstHalf = equal(cast(DataType::I32, position_) & mask, zero(DataType::I32));
                   const auto inFirstHalf = [&](FoldState first, const FoldState& second) {
                       std::ranges::transform(first, second, first.begin(),
                                              [&](auto& a, auto& b) { return select(isFirstHalf, a, b); });
                       return first;
                   };
                   const FoldState own = all.load(body), soFar = earlier.load(body),
                                   other = renamedState(graph_, scan.results, "_other");
                   for (std::size_t part = 0; part < own.size(); ++part)
                       body.add(op::Shuffle{other[part], own[part], mask});
                   const auto merge = ruleOf(scan.kind).merge;
                   earlier.store(body, inFirstHalf(soFar, merge(other, soFar)));
                   all.store(body, merge(inFirstHalf(own, other), inFirstHalf(other, own)));
               });
        total = all.load(block);
        return earlier.load(block);
    }

    KernelGraph& graph_;
    Path& path_;
    std::vector<OperationId> rowLoops_;
    OperationId loop_;
    std::vector<OperationId> scans_;
    Expr length_;
    std::vector<Carry> carries_;
    int lanes_ = 1;
    /// The work-items that share a row, and this one's place among them.
    Expr sharers_ = 1;
    Expr position_ = 0;
};

class TileScans : public SiteTransform<std::size_t> {
public:
    TileScans() : SiteTransform("tile_scans", Need::Required, "paths that scan", {.precedes = {Property::Tiled}}) {}

private:
    std::vector<std::size_t> find(const KernelGraph& graph) const override {
        return pathsWhere(graph, [&](const Path& path) { return !graph.control.all<op::Scan>(path.top).empty(); });
    }

    void change(KernelGraph& graph, const std::size_t& site) const override {
        ScanTiler(graph, graph.paths[site]).run();
    }
};

} // namespace

std::unique_ptr<Transform> makeTileScans() {
    return std::make_unique<TileScans>();
}

} // namespace tileroll
