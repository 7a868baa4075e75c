#include "transforms/vector.hpp"

#include "analysis/access_patterns.hpp"
#include "analysis/queries.hpp"
#include "transforms/vector/lane_layout.hpp"

#include <algorithm>
#include <numeric>

namespace tileroll {
namespace {

bool isMadeOfLanes(const Expr& e) {
    return e.op() == Op::Pack && e.type().element != DataType::Bool &&
           std::ranges::all_of(e.operands(), [](const Expr& lane) { return lane.op() == Op::Extract; });
}

int laneOf(const Expr& extract) {
    return int(*extract.operand(1).asInteger());
}

/// A shuffle for each source, where the lanes follow no layout.
Expr blended(const Expr& pack, const std::vector<Expr>& sources) {
    const int lanes = pack.type().lanes;
    Expr result;
    for (const Expr& source : sources) {
        std::vector<int> picks;
        std::vector<int> blend;
        for (int lane = 0; lane < lanes; ++lane) {
            const bool isOwn = pack.operand(lane).operand(0) == source;
            picks.push_back(isOwn ? laneOf(pack.operand(lane)) : lane % source.type().lanes);
            blend.push_back(isOwn ? lanes + lane : lane);
        }
        const Expr placed = permuted(source, source, picks);
        result = result ? permuted(result, placed, blend) : placed;
    }
    return result;
}

Expr asShuffles(const Expr& pack, int registerBytes) {
    if (!isMadeOfLanes(pack))
        return pack;
    const int lanes = pack.type().lanes;
    const auto isNarrower = [&](const Expr& lane) { return lane.operand(0).type().lanes < lanes; };
    if (lanes * sizeOf(pack.type().element) > registerBytes && std::ranges::all_of(pack.operands(), isNarrower)) {
        const auto half = [&](std::span<const Expr> part) {
            return asShuffles(apply(Op::Pack, {part.begin(), part.end()}), registerBytes);
        };
        std::vector<int> all(lanes);
        std::iota(all.begin(), all.end(), 0);
        return permuted(half(pack.operands().first(lanes / 2)), half(pack.operands().last(lanes / 2)), all);
    }
    std::vector<Expr> sources;
    std::vector<int> numbers;
    for (const Expr& lane : pack.operands()) {
        const auto source = int(std::ranges::find(sources, lane.operand(0)) - sources.begin());
        if (source == std::ssize(sources))
            sources.push_back(lane.operand(0));
        numbers.push_back(source * pack.type().lanes + laneOf(lane));
    }
    if (std::ranges::all_of(sources, [&](const Expr& source) { return source.type() == pack.type(); })) {
        if (const auto layout = LaneLayout::of(numbers))
            return shuffled(*layout, sources);
        if (sources.size() == 2)
            return permuted(sources[0], sources[1], numbers);
    }
    // Past that, shuffles cost more than inserting each lane.
    return std::ssize(sources) <= longestShortAxis ? blended(pack, sources) : pack;
}

class ShuffleLanes : public SiteTransform<OperationId> {
public:
    ShuffleLanes()
        : SiteTransform("shuffle_lanes", Need::Optimising, "paths that build vectors from the lanes of others",
                        {.needs = {Property::Resolved}}) {}

private:
    std::vector<OperationId> find(const KernelGraph& graph) const override {
        std::vector<OperationId> found;
        for (const Path& path : graph.paths)
            if (graph.machine.permutesLanes && std::ranges::any_of(arithmeticIn(graph, path.root), isMadeOfLanes))
                found.push_back(path.root);
        return found;
    }

    // Every vector builds all the shuffles that lead to it, and interning makes the common ones one.
    void change(KernelGraph& graph, const OperationId& root) const override {
        Rewriter rewriter([&](const Expr& e, Rewriter& self) {
            return e.op() == Op::Pack ? asShuffles(self.rebuild(e), graph.machine.vectorBytes) : Expr();
        });
        graph.control.rewrite(root, rewriter);
    }
};

} // namespace

std::unique_ptr<Transform> makeShuffleLanes() {
    return std::make_unique<ShuffleLanes>();
}

} // namespace tileroll
