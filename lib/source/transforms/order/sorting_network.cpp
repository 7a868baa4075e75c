// Batcher's bitonic network, in the form in which every exchange puts the earlier record first. Two sorted runs become
// one by exchanging the first with the mirror image of the second, and then the halves of each half, and so on.
// Exchanges between the lanes of a vector are shuffles.
#include "transforms/order/records.hpp"

#include "transforms/vector/lane_layout.hpp"

#include <algorithm>
#include <bit>
#include <functional>

namespace tileroll {
namespace {

using Kind = op::ForLoop::Kind;

class Network {
public:
    Network(KernelGraph& graph, const StateStorage& records, const Expr& count)
        : graph_(graph), records_(records), lanes_(recordsPerVector(graph)), pairs_(ceilDiv(count, 2 * lanes_)) {}

    void build(Block& block, const Expr& length) {
        forEachVector(block, [&](Record vector) {
            for (int run = 2; run <= lanes_; run *= 2)
                vector = chosen(lessEqual(run, length), cleaned(exchanged(vector, run - 1), run / 4), vector);
            return vector;
        });
        const Expr levels = max(apply(Op::Log2Ceil, {length}) - std::countr_zero(unsigned(lanes_)), 0);
        repeat(graph_, block, "level", levels, Kind::Serial, [&](Block& ofLevel, const Expr& level) {
            exchangeVectors(ofLevel, level, true);
            repeat(graph_, ofLevel, "halving", levels, Kind::Serial, [&](Block& body, const Expr& halving) {
                exchangeVectors(body, level - 1 - halving, false);
            }).end = level;
            forEachVector(ofLevel, [&](const Record& vector) { return cleaned(vector, lanes_ / 2); });
        });
    }

private:
    Record load(Block& block, const Expr& vector) const {
        Record record;
        for (const StorageId part : records_.parts())
            record.push_back(loadLanes(graph_, block, part, vector * lanes_, lanes_));
        return record;
    }

    /// Each lane gets what the lane has whose number is its own xor `mask`.
    Record partnersOf(Record vector, int mask) const {
        std::vector<int> partners;
        for (int lane = 0; lane < lanes_; ++lane)
            partners.push_back(lane ^ mask);
        for (Expr& part : vector)
            part = mask == 0 ? part : permuted(part, part, partners);
        return vector;
    }

    Record exchanged(const Record& vector, int mask) const {
        const Record partners = partnersOf(vector, mask), later = laterOf(vector, partners);
        std::vector<int> sides;
        for (int lane = 0; lane < lanes_; ++lane)
            sides.push_back(lane < (lane ^ mask) ? lane : lanes_ + lane);
        Record result = earlierOf(vector, partners);
        for (std::size_t part = 0; part < result.size(); ++part)
            result[part] = permuted(result[part], later[part], sides);
        return result;
    }

    Record cleaned(Record vector, int distance) const {
        for (; distance > 0; distance /= 2)
            vector = exchanged(vector, distance);
        return vector;
    }

    void forEachVector(Block& block, const std::function<Record(const Record&)>& change) {
        if (lanes_ > 1)
            repeat(graph_, block, "vector", 2 * pairs_, Kind::Serial, [&](Block& body, const Expr& vector) {
                records_.store(body, change(load(body, vector)), vector * lanes_);
            });
    }

    /// In each run of 2^(shift + 1) vectors, compares the first half with the second, which may be `mirrored`.
    void exchangeVectors(Block& block, const Expr& shift, bool mirrored) {
        const DataType type = graph_.machine.prefersNarrowIndices ? DataType::I32 : DataType::I64;
        const Expr one = integer(type, 1), half = apply(Op::ShiftLeft, {one, cast(type, shift)});
        const int flip = mirrored ? lanes_ - 1 : 0;
        repeat(graph_, block, "pair", pairs_, Kind::Parallel, [&](Block& body, const Expr& pair) {
            const Expr first = cast(type, pair) + (cast(type, pair) & -half);
            const Expr low = cast(Type::index(), first);
            const Expr high = cast(Type::index(), apply(Op::Xor, {first, mirrored ? half + half - one : half}));
            const Record a = load(body, low), b = partnersOf(load(body, high), flip);
            records_.store(body, earlierOf(a, b), low * lanes_);
            records_.store(body, partnersOf(laterOf(a, b), flip), high * lanes_);
        });
        meet(graph_, block);
    }

    KernelGraph& graph_;
    const StateStorage& records_;
    int lanes_;
    Expr pairs_;
};

} // namespace

int recordsPerVector(const KernelGraph& graph) {
    if (!graph.machine.permutesLanes)
        return 1;
    const int lanes = graph.machine.vectorBytes / sizeOf(DataType::I64);
    return graph.schedule.vector ? std::min(lanes, graph.schedule.vector) : lanes;
}

void addSortingNetwork(KernelGraph& graph, Block& block, const StateStorage& records, const Expr& count,
                       const Expr& length) {
    Network(graph, records, count).build(block, length);
}

} // namespace tileroll
