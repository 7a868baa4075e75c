#include "transforms/order/records.hpp"

#include <array>
#include <limits>

namespace tileroll {

RunMerger::RunMerger(KernelGraph& graph, const Path& path, Block& block, const Record& like, Runs runs)
    : graph_(graph), runs_(std::move(runs)) {
    const auto temporary = [&](std::string name, Buffer::Role role, const Expr& perRun) {
        const Expr size =
            select(graph.condition & path.chosen & less(1, runs_.count), 2 * runs_.rows * runs_.count * perRun, 0);
        const auto [storage, declare] = graph.addTemporary({.name = std::move(name),
                                                            .role = role,
                                                            .perItem = graph.sections[path.section].item.has_value(),
                                                            .types = {DataType::I64},
                                                            .shape = {{size}}});
        block.add(declare);
        return storage;
    };
    std::vector<StorageId> parts;
    for (const Expr& part : like)
        parts.push_back(temporary(part.asVariable()->name + "_runs", Buffer::Role::Temporary, runs_.length));
    merged_ = StateStorage(std::move(parts));
    arrivals_ = temporary("arrivals", Buffer::Role::ZeroedTemporary, 1);
}

// A level reads one half of the row's temporary, and writes the other.
Expr RunMerger::startOf(const Expr& level, const Expr& tile) const {
    return ((2 * runs_.row + mod(level, 2)) * runs_.count + tile) * runs_.length;
}

Record RunMerger::loadAt(Block& block, const Expr& offset, const Expr& guard) {
    Record record = merged_.load(block, offset);
    for (const OperationId id : std::span(block.operations()).last(record.size())) {
        auto& load = graph_.control.get<op::Load>(id);
        load.place.guard = guard;
        // On the CPU, the ticket has made other threads' stores visible.
        load.coherent = graph_.machine.hasWorkitems;
    }
    return record;
}

Record RunMerger::load(Block& block, const Expr& rank, const Expr& guard) {
    return loadAt(block, startOf(apply(Op::Log2Ceil, {runs_.count}), 0) + rank, guard);
}

void RunMerger::merge(Block& block, const StateStorage& own, StorageId finishes) {
    repeat(graph_, block, "rank", runs_.length, op::ForLoop::Kind::Parallel, [&](Block& body, const Expr& rank) {
        merged_.store(body, own.load(body, rank), startOf(0, runs_.number) + rank);
    });
    repeat(graph_, block, "merge", apply(Op::Log2Ceil, {runs_.count}), op::ForLoop::Kind::Serial,
           [&](Block& body, const Expr& level) {
               const Expr bit = apply(Op::ShiftLeft, {integer(DataType::I64, 1), cast(DataType::I64, level)});
               const Expr tiles = cast(Type::index(), bit);
               const Expr first = cast(Type::index(), cast(DataType::I64, runs_.number) & -(bit + bit));
               // No two pairs have the same second tile, even where that is past the end.
               const Expr counter = 2 * runs_.row * runs_.count + first + tiles;
               const Expr isLast =
                   equal(takeTicket(graph_, body, arrivals_, counter), select(less(first + tiles, runs_.count), 1, 0));
               body.store(finishes, cast(DataType::I32, isLast));
               body.add(op::Leave{logicalNot(isLast)});
               body.store(arrivals_, zero(DataType::I64), counter).place.guard = isFirstWorkitem(graph_);
               mergePair(body, level, first, tiles);
           });
    if (graph_.machine.hasWorkitems)
        block.add(op::Fence{});
    meet(graph_, block);
}

/// How many of the first `merged` records come from the first run: the merge path of Odeh, Green and others.
Expr RunMerger::takenFromFirst(Block& block, const std::array<Expr, 2>& starts, const std::array<Expr, 2>& lengths,
                               const Expr& merged) {
    const StorageId least = block.declare("least", cast(DataType::I64, max(merged - lengths[1], 0)));
    const StorageId most = block.declare("most", cast(DataType::I64, min(merged, lengths[0])));
    Block body(graph_);
    const Expr low = cast(Type::index(), body.load(least)), high = cast(Type::index(), body.load(most));
    body.add(op::Leave{lessEqual(high, low)});
    const Expr middle = floorDiv(low + high, 2);
    const Record a = loadAt(body, starts[0] + middle, boolean(true));
    const Expr takesMore = isBefore(a, loadAt(body, starts[1] + merged - 1 - middle, boolean(true)));
    body.store(least, cast(DataType::I64, select(takesMore, middle + 1, low)));
    body.store(most, cast(DataType::I64, select(takesMore, high, middle)));
    block.add(graph_.addLoop(graph_.coordinates.add(Dimension::Kind::ForLoop, "bisection"), op::ForLoop::Kind::Serial,
                             body.operations()));
    return block.load(least);
}

// Each part of the merged run is made by itself: by a work-item, or on the CPU by one of a few chains of steps, which
// take turns so that none waits for its loads.
void RunMerger::mergePair(Block& block, const Expr& level, const Expr& first, const Expr& tiles) {
    const auto named = [&](std::string name, const Expr& value) {
        Expr result = graph_.local(std::move(name), Type::index());
        block.add(op::Assign{result, value});
        return result;
    };
    const auto lengthFrom = [&](const Expr& tile) {
        return named("length", min(max(min(runs_.count - tile, tiles), 0) * runs_.length, runs_.wanted));
    };
    const std::array lengths{lengthFrom(first), lengthFrom(first + tiles)};
    const std::array starts{named("first_run", startOf(level, first)),
                            named("second_run", startOf(level, first + tiles))};
    const Expr target = named("merged_run", startOf(level + 1, first));
    const Expr total = named("total", min(lengths[0] + lengths[1], runs_.wanted));

    const int chains = graph_.machine.hasWorkitems ? 1 : 4;
    const Expr share = named("share", ceilDiv(total, chains * graph_.workgroupSize));
    std::vector<std::pair<Expr, StorageId>> parts;
    for (int chain = 0; chain < chains; ++chain) {
        const Expr part = graph_.machine.hasWorkitems ? graph_.coordinates.variable(graph_.workitem) : chain;
        const Expr begin = named("begin", min(part * share, total));
        parts.emplace_back(begin, block.declare("taken", takenFromFirst(block, starts, lengths, begin)));
    }
    repeat(graph_, block, "step", runs_.wanted, op::ForLoop::Kind::Serial, [&](Block& body, const Expr& step) {
        for (const auto& [begin, counter] : parts) {
            const Expr taken = body.load(counter);
            const Expr i = cast(Type::index(), taken), j = begin + step - i;
            const Expr hasFirst = less(i, lengths[0]), hasSecond = less(j, lengths[1]);
            Record none(merged_.parts().size(), integer(DataType::I64, std::numeric_limits<std::int64_t>::max()));
            const Record a = chosen(hasFirst, loadAt(body, starts[0] + i, hasFirst), none);
            const Record b = chosen(hasSecond, loadAt(body, starts[1] + j, hasSecond), none);
            for (const OperationId store : merged_.store(body, earlierOf(a, b), target + begin + step))
                placeOf(graph_.control[store])->guard = less(begin + step, total);
            body.store(counter, taken + cast(DataType::I64, isBefore(a, b)));
        }
    }).end = share;
}

} // namespace tileroll
