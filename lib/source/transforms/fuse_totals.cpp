#include "transforms/fuse_totals.hpp"

#include "transforms/block.hpp"
#include "transforms/partial_results.hpp"
#include "transforms/product.hpp"
#include "transforms/queries.hpp"
#include "transforms/tile_numbering.hpp"

#include <algorithm>
#include <set>

namespace tileroll {
namespace {

using Kind = op::ForLoop::Kind;
using Nest = std::vector<OperationId>;

// A chunk is long enough to pay for its ticket, unless that would leave too few to fill the device.
constexpr int chunkElements = 32768;
constexpr int fewestChunks = 2048;

struct Fusion {
    /// The first paths of the section that reduces, and of the one that will.
    std::size_t guest;
    std::size_t host;
    /// The guest's loops that reduce, and the host's loops around the loads that take the place of theirs.
    Nest pass;
    Nest nest{};
    /// From the guest's axes and loaded values to the host's.
    Substitution renaming{};
    std::vector<DimensionId> axes{};
};

/// A load, in terms of its section's axes.
struct Element {
    Expr result;
    int buffer;
    Expr offset;
    Expr guard;
};

std::vector<Element> elementsLoadedIn(const KernelGraph& graph, OperationId loop) {
    IndexWalker toAxes(graph.coordinates,
                       [&](DimensionId id) { return graph.coordinates[id].kind == Dimension::Kind::Axis; });
    std::vector<Element> elements;
    for (const OperationId id : graph.control.body(loop)) {
        const auto* load = graph.control.find<op::Load>(id);
        if (!load || graph[load->place.storage].kind != Storage::Kind::Global)
            continue;
        const DimensionId address = *graph.mapper.find(id, Mapper::Role::Address);
        elements.push_back({load->result, graph[load->place.storage].buffer, toAxes.index(address),
                            toAxes.resolve(load->place.guard) & toAxes.guard(address)});
    }
    return elements;
}

/// The axes that the last operation of this kind in the path runs through.
template <class T>
std::vector<DimensionId> axesOfLast(const KernelGraph& graph, const Path& path) {
    const std::vector<OperationId> operations = graph.control.all<T>(path.top);
    if (operations.empty())
        return {};
    std::vector<DimensionId> axes = graph.mapper.all(operations.back(), Mapper::Role::Within);
    std::erase_if(axes, [&](DimensionId axis) { return graph.coordinates[axis].extent == Expr(1); });
    return axes;
}

/// Pairs each of the guest's axes with one that is as long, and moves `theirs` as it moves `ours`.
bool pairAxes(const KernelGraph& graph, const Element& ours, const Element& theirs, Fusion& fusion) {
    const CoordinateGraph& coordinates = graph.coordinates;
    std::vector<DimensionId> free = CoordinateGraph::dimensionsIn(theirs.offset);
    for (const DimensionId axis : axesOfLast<op::Reduce>(graph, graph.paths[fusion.guest])) {
        const Expr step = coefficientOf(ours.offset, coordinates.variable(axis));
        const auto twin = std::ranges::find_if(free, [&](DimensionId other) {
            return coordinates[other].extent == coordinates[axis].extent &&
                   coefficientOf(theirs.offset, coordinates.variable(other)) == step;
        });
        if (!step || twin == free.end() || coordinates[axis].extent.time() > Time::Plan)
            return false;
        fusion.renaming[coordinates.variable(axis)] = coordinates.variable(*twin);
        fusion.axes.push_back(*twin);
        free.erase(twin);
    }
    return !fusion.axes.empty() && fusion.axes.size() == axesOfLast<op::Store>(graph, graph.paths[fusion.host]).size();
}

bool pairLoads(const std::vector<Element>& ours, const std::vector<Element>& theirs, Substitution& renaming) {
    return std::ranges::all_of(ours, [&](const Element& element) {
        const auto twin = std::ranges::find_if(theirs, [&](const Element& other) {
            return other.buffer == element.buffer && other.offset == substitute(element.offset, renaming) &&
                   other.guard == substitute(element.guard, renaming);
        });
        if (twin != theirs.end())
            renaming[element.result] = twin->result;
        return twin != theirs.end();
    });
}

/// Looks for a nest of the host that loads all that the guest does, at just as many points.
std::optional<Fusion> match(const KernelGraph& graph, const Fusion& sections) {
    const std::vector<Element> ours = elementsLoadedIn(graph, sections.pass.back());
    for (const OperationId outermost : graph.control.body(graph.paths[sections.host].top)) {
        if (!isLoopOfKind(graph, outermost, Kind::Parallel))
            continue;
        Fusion start = sections;
        start.nest = nestFrom(graph, outermost);
        const std::vector<Element> theirs = elementsLoadedIn(graph, start.nest.back());
        for (const Element& one : ours)
            for (const Element& other : theirs)
                if (Fusion fusion = start; one.buffer == other.buffer && pairAxes(graph, one, other, fusion) &&
                                           pairLoads(ours, theirs, fusion.renaming))
                    return fusion;
    }
    return std::nullopt;
}

/// The one pass of a path that reduces all of its points to single values, in any order; or no loops.
Nest passOfTotals(const KernelGraph& graph, const Path& path) {
    const std::vector<OperationId> reduces = graph.control.all<op::Reduce>(path.top);
    const auto dependsOnOrder = [&](OperationId id) {
        const auto& reduce = graph.control.get<op::Reduce>(id);
        return reduce.kind == ReduceKind::Sum && isFloat(reduce.result.type().element);
    };
    if (path.tiled || reduces.empty() || std::ranges::any_of(reduces, dependsOnOrder))
        return {};
    const auto isLong = [&](OperationId loop) { return graph.extentOf(loop) != Expr(1); };
    const std::vector<Nest> passes = passNests(graph, path);
    return passes.size() == 1 && std::ranges::none_of(sectionLoops(graph, path), isLong) ? passes.front() : Nest();
}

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
        for (const OperationId reduce : graph_.control.all<op::Reduce>(guest_.top))
            addTotal(graph_.control.get<op::Reduce>(reduce));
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
    void addTotal(const op::Reduce& original) {
        const std::string name = original.result.asVariable()->name;
        op::Reduce ofTile{graph_.local(name + "_tile", original.result.type()), original.kind, original.identity,
                          substitute(original.value, fusion_.renaming)};
        const OperationId id = graph_.control.add(ofTile);
        graph_.mapper.tie(id, Mapper::Role::Within, fusion_.axes);
        graph_.control.insertAfter(graph_.control.body(fusion_.nest.back()).back(), {id});

        const StorageId soFar = whole_.declare(name + "_so_far", original.identity);
        perTile_.store(soFar, combine(original.kind, perTile_.load(soFar), ofTile.result));

        const Expr result = graph_.local(name, original.result.type());
        shared_.add(op::Reduce{.result = result,
                               .kind = original.kind,
                               .identity = original.identity,
                               .value = shared_.load(soFar),
                               .workitems = graph_.workgroupSize});
        cloner_.rename(original.result, result);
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
    FuseTotals() : SiteTransform("fuse_totals", Need::Optimising, "totals of what another section reads") {}

private:
    std::vector<Fusion> find(const KernelGraph& graph) const override {
        // Directives could no longer reshape the host's loops freely.
        if (!graph.machine.isGpu() || !graph.schedule.loops.empty() || !pathsWithTiledProducts(graph).empty())
            return {};
        std::set<int> sections;
        std::vector<std::size_t> firsts = pathsWhere(graph, [&](const Path& path) {
            const auto isDeclare = [&](OperationId id) {
                return id == path.top || graph.control.find<op::Declare>(id);
            };
            return sections.insert(path.section).second &&
                   std::ranges::all_of(graph.control.body(path.root), isDeclare);
        });
        const auto perItem = [&](std::size_t path) {
            return graph.sections[graph.paths[path].section].item.has_value();
        };

        std::vector<Fusion> found;
        for (const std::size_t guest : firsts) {
            const Nest pass = passOfTotals(graph, graph.paths[guest]);
            for (const std::size_t host : pass.empty() ? std::vector<std::size_t>() : firsts) {
                const bool isFree = graph.paths[host].tiled && std::ranges::count(found, host, &Fusion::host) == 0 &&
                                    graph.control.all<op::Reduce>(graph.paths[host].top).empty();
                if (const auto fusion =
                        isFree && perItem(host) == perItem(guest) ? match(graph, {guest, host, pass}) : std::nullopt) {
                    found.push_back(*fusion);
                    break;
                }
            }
        }
        return found;
    }

    void change(KernelGraph& graph, const Fusion& fusion) const override { Fuser(graph, fusion).run(); }
};

} // namespace

std::unique_ptr<Transform> makeFuseTotals() {
    return std::make_unique<FuseTotals>();
}

} // namespace tileroll
