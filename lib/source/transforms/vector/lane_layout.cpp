#include "transforms/vector/lane_layout.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace tileroll {
namespace {

// Shuffles are cheapest within groups of this size, and of whole groups.
constexpr int groupBytes = 16;

int bitsIn(std::size_t count) {
    return std::countr_zero(count);
}

Expr permuted(const Expr& a, const Expr& b, const LaneLayout& layout) {
    std::vector<int> lanes(layout.lanes());
    for (int lane = 0; lane < layout.lanes(); ++lane)
        lanes[lane] = layout.sourceOf(lane);
    return permuted(a, b, lanes);
}

int positionOf(const std::vector<int>& bits, int bit) {
    return int(std::ranges::find(bits, bit) - bits.begin());
}

} // namespace

int LaneLayout::sourceOf(int lane) const {
    int source = origin;
    for (std::size_t bit = 0; bit < bits.size(); ++bit)
        source ^= (lane >> bit & 1) << bits[bit];
    return source;
}

LaneLayout LaneLayout::inverse() const {
    LaneLayout result;
    for (int bit = 0; bit < std::ssize(bits); ++bit) {
        result.bits.push_back(positionOf(bits, bit));
        result.origin |= (origin >> bits[bit] & 1) << bit;
    }
    return result;
}

std::optional<LaneLayout> LaneLayout::of(std::span<const int> sources) {
    LaneLayout layout{{}, sources.front()};
    for (std::size_t lane = 1; lane < sources.size(); lane *= 2) {
        const auto moved = unsigned(sources[lane] ^ layout.origin);
        if (!std::has_single_bit(moved) || std::ranges::count(layout.bits, bitsIn(moved)) > 0)
            return std::nullopt;
        layout.bits.push_back(bitsIn(moved));
    }
    for (int lane = 0; lane < std::ssize(sources); ++lane)
        if (layout.sourceOf(lane) != sources[lane])
            return std::nullopt;
    return layout.lanes() == std::ssize(sources) ? std::optional(layout) : std::nullopt;
}

LaneLayout LaneLayout::unzipped(int lanes) {
    LaneLayout layout{std::vector<int>(bitsIn(lanes))};
    std::iota(layout.bits.begin(), layout.bits.end() - 1, 1);
    return layout;
}

Expr shuffled(const LaneLayout& layout, std::vector<Expr> registers) {
    const int laneBits = int(layout.bits.size());
    const int groupBits = std::min(laneBits, bitsIn(groupBytes / sizeOf(registers.front().type().element)));
    std::vector<int> identity(laneBits);
    std::iota(identity.begin(), identity.end(), 0);
    // Which bit of the sources each bit of a lane's number is by now, and each bit of a register's.
    std::vector<int> inLane = identity;
    std::vector<int> inRegister(bitsIn(registers.size()));
    std::iota(inRegister.begin(), inRegister.end(), laneBits);

    while (inRegister.size() > 1) {
        // The highest bit that must leave does, within the groups first. The bits below it move up, as in `unpack`.
        const auto leaves = [&](int position) { return positionOf(layout.bits, inLane[position]) == laneBits; };
        const auto rank = [&](int position) { return std::tuple(leaves(position), position < groupBits, position); };
        const int leaving = std::ranges::max(identity, {}, rank);
        const int lowest = leaving < groupBits ? 0 : groupBits;
        const auto entering = std::ranges::max_element(inRegister, {}, [&](int bit) {
            const int wanted = positionOf(layout.bits, bit);
            return std::pair((wanted < groupBits) == (leaving < groupBits), wanted);
        });
        LaneLayout round{identity, (layout.origin >> inLane[leaving] & 1) << leaving};
        round.bits.erase(round.bits.begin() + leaving);
        round.bits.insert(round.bits.begin() + lowest, laneBits);
        inLane.erase(inLane.begin() + leaving);
        inLane.insert(inLane.begin() + lowest, *entering);

        const std::size_t partner = std::size_t{1} << (entering - inRegister.begin());
        std::vector<Expr> next;
        for (std::size_t i = 0; i < registers.size(); ++i)
            if ((i & partner) == 0)
                next.push_back(permuted(registers[i], registers[i | partner], round));
        registers = std::move(next);
        inRegister.erase(entering);
    }

    inLane.insert(inLane.end(), inRegister.begin(), inRegister.end());
    LaneLayout last;
    for (const int bit : layout.bits)
        last.bits.push_back(positionOf(inLane, bit));
    for (std::size_t position = 0; position < inLane.size(); ++position)
        last.origin |= (layout.origin >> inLane[position] & 1) << position;
    return permuted(registers.front(), registers.back(), last);
}

Expr permuted(const Expr& a, const Expr& b, std::span<const int> lanes) {
    std::vector operands{a, b};
    operands.insert(operands.end(), lanes.begin(), lanes.end());
    return apply(Op::Permute, std::move(operands));
}

} // namespace tileroll
