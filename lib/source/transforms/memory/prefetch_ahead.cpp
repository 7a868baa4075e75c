#include "transforms/memory.hpp"

#include "analysis/queries.hpp"
#include "transforms/memory/stream_stores.hpp"

#include <algorithm>

namespace tileroll {
namespace {

// What is fetched past the end of a run may never be read.
constexpr int distancesInShortestRun = 4;

/// A vector that is loaded from a tensor, or stored there.
struct Stream {
    OperationId access;
    int bytes;
    /// The loops of the tile around it, innermost first.
    std::vector<OperationId> loops{};
    /// Of all the vectors of its tensor in one iteration of the innermost; and of those in one run with it.
    int bytesPerStep = 0;
    int adjacentBytes = 0;
    /// An earlier pass through the row has fetched it, and memory is idle.
    bool isReread = false;
};

/// What one body is to fetch, by the condition under which it does.
struct Fetches {
    OperationId body;
    std::map<Expr, std::vector<op::Place>> lines{};
};

std::optional<Stream> streamOf(const KernelGraph& graph, const Path& path, OperationId id) {
    const auto* store = graph.control.find<op::Store>(id);
    if (!store && !graph.control.find<op::Load>(id))
        return std::nullopt;
    const Type type = (store ? store->value : resultOf(graph.control[id])).type();
    const op::Place& place = *placeOf(graph.control[id]);
    if (type.lanes == 1 || graph[place.storage].kind != Storage::Kind::Global)
        return std::nullopt;
    Stream stream{id, type.lanes * sizeOf(type.element)};
    for (OperationId above = *graph.control.parent(id); above != path.top; above = *graph.control.parent(above)) {
        const auto* loop = graph.control.find<op::ForLoop>(above);
        if (!loop || loop->end == Expr(1))
            continue;
        // What a loop comes back to is in the cache.
        if (!loop->end || !dependsOn(place.offset, loop->variable))
            return std::nullopt;
        stream.loops.push_back(above);
    }
    return stream.loops.empty() ? std::nullopt : std::optional(stream);
}

/// Leaves, of the passes that go through one row of a tensor, the last.
void keepLastPasses(const KernelGraph& graph, std::vector<Stream>& streams) {
    const auto isLaterPass = [&](const Stream& earlier, const Stream& later) {
        const auto passOf = [&](const Stream& s) { return graph.control.get<op::ForLoop>(s.loops.front()); };
        return placeOf(graph.control[earlier.access])->storage == placeOf(graph.control[later.access])->storage &&
               earlier.loops.size() > 1 && earlier.loops.back() == later.loops.back() && passOf(earlier).reduces &&
               passOf(earlier).name != passOf(later).name;
    };
    for (auto later = streams.begin(); later != streams.end(); ++later)
        later->isReread = std::any_of(streams.begin(), later, [&](auto& s) { return isLaterPass(s, *later); });
    std::vector<Stream> last;
    for (auto earlier = streams.begin(); earlier != streams.end(); ++earlier)
        if (std::none_of(earlier + 1, streams.end(), [&](auto& s) { return isLaterPass(*earlier, s); }))
            last.push_back(*earlier);
    streams = std::move(last);
}

std::vector<Stream> streamsIn(const KernelGraph& graph, const Path& path) {
    std::vector<Stream> streams;
    for (const OperationId id : graph.control.descendants(path.top))
        if (const auto stream = streamOf(graph, path, id))
            streams.push_back(*stream);
    std::map<std::pair<OperationId, StorageId>, int> bytes;
    const auto keyOf = [&](const Stream& s) {
        return std::pair(s.loops.front(), placeOf(graph.control[s.access])->storage);
    };
    // What is stored in place was fetched when it was loaded.
    std::erase_if(streams, [&](const Stream& s) {
        return graph.control.find<op::Store>(s.access) &&
               graph.buffers[graph[keyOf(s).second].buffer].role == Buffer::Role::InPlace;
    });
    for (const Stream& stream : streams)
        bytes[keyOf(stream)] += stream.bytes;
    for (Stream& stream : streams) {
        stream.bytesPerStep = bytes.at(keyOf(stream));
        const op::Place& place = *placeOf(graph.control[stream.access]);
        const Expr step = coefficientOf(place.offset, graph.variableOf(stream.loops.front()));
        const std::int64_t stepBytes = (step ? step.asInteger().value_or(0) : 0) * sizeOf(graph[place.storage].type);
        stream.adjacentBytes = int(std::clamp<std::int64_t>(stepBytes, stream.bytes, stream.bytesPerStep));
    }
    keepLastPasses(graph, streams);
    return streams;
}

struct Ahead {
    Expr offset;
    /// Plan time: the innermost loop goes along one long run, in whole vectors.
    Expr isLongRun;
};

/// Where the stream will be when it has moved the machine's distance, along the innermost loop that is long enough.
Ahead aheadOf(const KernelGraph& graph, const Path& path, const Stream& stream) {
    const op::Place& place = *placeOf(graph.control[stream.access]);
    const Machine::Costs& costs = graph.machine.costs;
    const auto movedBy = [&](const Expr& counter, int distance, const Expr& bytesPerStep) {
        const Expr steps = ceilDiv(distance, max(bytesPerStep, 1));
        return substitute(place.offset, {{counter, counter + steps}}) - place.offset;
    };
    // Each loop's move, with the condition that its run is long.
    std::vector<std::pair<Expr, Expr>> moves;
    Expr bytes = stream.bytesPerStep;
    for (const OperationId loop : stream.loops) {
        const int distance = moves.empty() && !path.transposes ? costs.prefetchBytes : costs.scatteredPrefetchBytes;
        const Expr steps = upperBound(graph.control.get<op::ForLoop>(loop).end,
                                      [](const Variable& v) { return v.origin >= Origin::Scalar; });
        const Expr run = (steps ? steps : 1) * (moves.empty() ? stream.adjacentBytes : bytes);
        moves.emplace_back(movedBy(graph.variableOf(loop), distance, bytes),
                           lessEqual(distancesInShortestRun * distance, run));
        bytes = bytes * (steps ? steps : 1);
    }
    if (path.transposes)
        moves.emplace_back(
            movedBy(graph.coordinates.variable(path.tileNumbers.back()), costs.scatteredPrefetchBytes, bytes),
            boolean(true));
    Expr move = moves.back().first;
    for (auto inner = moves.rbegin() + 1; inner != moves.rend() && !stream.isReread; ++inner)
        move = select(inner->second, inner->first, move);
    const bool isPlain = !path.transposes && !stream.isReread && !place.endLane;
    return {place.offset + move, isPlain ? moves.front().second : boolean(false)};
}

void addLine(const KernelGraph& graph, std::vector<op::Place>& lines, const op::Place& line) {
    const int perLine = graph.machine.cacheLineBytes / sizeOf(graph[line.storage].type);
    const auto isSame = [&](const op::Place& other) {
        return other.storage == line.storage &&
               std::abs((line.offset - other.offset).asInteger().value_or(perLine)) < perLine;
    };
    if (std::ranges::none_of(lines, isSame))
        lines.push_back(line);
}

void addFetches(const KernelGraph& graph, const Path& path, const Stream& stream, Fetches& fetches) {
    const op::Place& place = *placeOf(graph.control[stream.access]);
    const auto* store = graph.control.find<op::Store>(stream.access);
    // A loop that only reads keeps the hardware's prefetcher ahead of it, while the shared cache is fast.
    const bool onlyReads = graph.control.get<op::ForLoop>(stream.loops.front()).reduces && !stream.isReread;
    const Expr isFar =
        onlyReads ? exceedsCache(graph) | linesStream(graph) : lessEqual(graph.machine.ownCacheBytes, graph.work);
    const auto [ahead, isLongRun] = aheadOf(graph, path, stream);
    const Expr needsHelp = logicalNot(isLongRun) | lessEqual(graph.machine.unaidedBytes, graph.work);
    const Expr pays = isFar & needsHelp & (store ? logicalNot(store->streaming) : boolean(true));
    if (pays.isFalse() || ahead == place.offset)
        return;
    const int lanes = stream.bytes / sizeOf(graph[place.storage].type);
    const int perLine = graph.machine.cacheLineBytes / sizeOf(graph[place.storage].type);
    // A vector that is not aligned ends in one more line. A step along the run takes that up, and no other does.
    const Expr step = coefficientOf(place.offset, graph.variableOf(stream.loops.front()));
    const bool continues = path.transposes || (step && step.asInteger());
    for (int lane = 0; lane < lanes + (continues || lanes < perLine ? 0 : 1); lane += perLine)
        addLine(graph, fetches.lines[pays],
                {place.storage, ahead + lane + (path.transposes ? std::min(lanes, perLine) - 1 : 0)});
}

class PrefetchAhead : public SiteTransform<Fetches> {
public:
    PrefetchAhead()
        : SiteTransform("prefetch_ahead", Need::Optimising, "loops that stream through memory",
                        {.needs = {Property::Resolved}, .precedes = {Property::ParametersBound}}) {}

private:
    std::vector<Fetches> find(const KernelGraph& graph) const override {
        std::vector<Fetches> found;
        if (!graph.machine.prefetches() || hasManyPaths(graph))
            return found;
        for (const Path& path : graph.paths) {
            // A product fetches its own blocks, and a directive has said what else to fetch.
            if (path.product || path.attends || !graph.control.all<op::Prefetch>(path.top).empty())
                continue;
            for (const Stream& stream : streamsIn(graph, path)) {
                const OperationId body = *graph.control.parent(stream.access);
                if (found.empty() || found.back().body != body)
                    found.push_back({body});
                addFetches(graph, path, stream, found.back());
            }
        }
        std::erase_if(found, [](const Fetches& fetches) { return fetches.lines.empty(); });
        return found;
    }

    void change(KernelGraph& graph, const Fetches& fetches) const override {
        for (const auto& [pays, lines] : fetches.lines) {
            std::vector<OperationId> prefetches;
            for (const op::Place& line : lines)
                prefetches.push_back(graph.control.add(op::Prefetch{line}));
            graph.control.insertAfter(graph.control.body(fetches.body).back(),
                                      {graph.control.add(op::Conditional{pays, true}, prefetches)});
        }
    }
};

} // namespace

std::unique_ptr<Transform> makePrefetchAhead() {
    return std::make_unique<PrefetchAhead>();
}

} // namespace tileroll
